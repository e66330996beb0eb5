// SPDX-License-Identifier: MIT
/*
 * The library's two entry points, and the factory of providers.
 *
 * Weft's tensors reach ONNX Runtime in the host's memory whatever the device, so the provider is
 * listed once, under the CPU, and has no allocator, stream or transfer of its own.
 */
#include "provider.h"

#define EXPORT __attribute__((visibility("default")))

EXPORT OrtStatus *CreateEpFactories(const char *name, const OrtApiBase *base,
				    const OrtLogger *logger, OrtEpFactory **factories, size_t room,
				    size_t *count);
EXPORT OrtStatus *ReleaseEpFactory(OrtEpFactory *factory);

const OrtApi *ort;

static const char *get_name(const OrtEpFactory *factory)
{
	return PROVIDER_NAME;
}

static const char *get_vendor(const OrtEpFactory *factory)
{
	return "Weft";
}

static uint32_t get_vendor_id(const OrtEpFactory *factory)
{
	return 0;
}

static const char *get_version(const OrtEpFactory *factory)
{
	return weft_version();
}

static OrtStatus *get_devices(OrtEpFactory *factory, const OrtHardwareDevice *const *devices,
			      size_t nr_devices, OrtEpDevice **ours, size_t room, size_t *count)
{
	*count = 0;
	for (size_t i = 0; room && i < nr_devices; i++) {
		OrtStatus *status;

		if (ort->HardwareDevice_Type(devices[i]) != OrtHardwareDeviceType_CPU)
			continue;
		status = ort->GetEpApi()->CreateEpDevice(factory, devices[i], NULL, NULL, ours);
		*count = !status;
		return status;
	}
	return NULL;
}

static OrtStatus *create_ep(OrtEpFactory *factory, const OrtHardwareDevice *const *devices,
			    const OrtKeyValuePairs *const *metadata, size_t count,
			    const OrtSessionOptions *options, const OrtLogger *logger, OrtEp **ep)
{
	return to_status(provider_create(options, logger, ep));
}

static void release_ep(OrtEpFactory *factory, OrtEp *ep)
{
	provider_destroy(ep);
}

static OrtStatus *create_allocator(OrtEpFactory *factory, const OrtMemoryInfo *memory,
				   const OrtKeyValuePairs *options, OrtAllocator **allocator)
{
	*allocator = NULL;
	return NULL;
}

static void release_allocator(OrtEpFactory *factory, OrtAllocator *allocator)
{
}

static OrtStatus *create_transfer(OrtEpFactory *factory, OrtDataTransferImpl **transfer)
{
	*transfer = NULL;
	return NULL;
}

static bool is_stream_aware(const OrtEpFactory *factory)
{
	return false;
}

OrtStatus *CreateEpFactories(const char *name, const OrtApiBase *base, const OrtLogger *logger,
			     OrtEpFactory **factories, size_t room, size_t *count)
{
	static OrtEpFactory factory = {
		.ort_version_supported = ORT_API_VERSION,
		.GetName = get_name,
		.GetVendor = get_vendor,
		.GetSupportedDevices = get_devices,
		.CreateEp = create_ep,
		.ReleaseEp = release_ep,
		.GetVendorId = get_vendor_id,
		.GetVersion = get_version,
		.CreateAllocator = create_allocator,
		.ReleaseAllocator = release_allocator,
		.CreateDataTransfer = create_transfer,
		.IsStreamAware = is_stream_aware,
	};
	const OrtApi *api = base->GetApi(ORT_API_VERSION);

	if (!api) {
		weft_set_error(0,
			       "Weft's provider needs ONNX Runtime 1.%d or later, and this is %s",
			       ORT_API_VERSION, base->GetVersionString());
		/* Every release has the first API. */
		return base->GetApi(1)->CreateStatus(ORT_FAIL, weft_last_error());
	}
	ort = api;
	*count = room > 0;
	if (room)
		factories[0] = &factory;
	return NULL;
}

OrtStatus *ReleaseEpFactory(OrtEpFactory *factory)
{
	return NULL;
}
