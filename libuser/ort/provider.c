// SPDX-License-Identifier: MIT
/* A session's provider: its options, its device, and the calls that ONNX Runtime makes of it. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "provider.h"

/* ONNX Runtime files a provider's options under its name in lower case. */
#define PREFIX "ep.weftexecutionprovider."

static int bad_value(const char *key, const char *value, const char *wanted)
{
	return weft_set_error(-EINVAL, "option \"%s\" is \"%s\", but should be %s", key, value,
			      wanted);
}

static int read_count(const char *key, const char *value, uint32_t *count)
{
	char *end;
	unsigned long long number = strtoull(value, &end, 10);

	if (!isdigit((unsigned char)*value) || *end || number > UINT32_MAX)
		return bad_value(key, value, "a count");
	*count = (uint32_t)number;
	return 0;
}

static int read_priority(const char *key, const char *value, int32_t *priority)
{
	if (!strcmp(value, "low"))
		*priority = WEFT_PRIORITY_LOW;
	else if (!strcmp(value, "high"))
		*priority = WEFT_PRIORITY_HIGH;
	else if (strcmp(value, "normal") != 0)
		return bad_value(key, value, "low, normal or high");
	return 0;
}

/* Sets @flag if @value is @when. */
static int read_flag(const char *key, const char *value, const char *when, uint32_t flag,
		     uint32_t *flags)
{
	if (strcmp(value, "0") != 0 && strcmp(value, "1") != 0)
		return bad_value(key, value, "0 or 1");
	*flags |= strcmp(value, when) != 0 ? 0 : flag;
	return 0;
}

static int read_option(struct provider *provider, struct weft_device_options *device,
		       const char *key, const char *value)
{
	struct weft_model_options *model = &provider->model_options;

	if (!strcmp(key, "threads"))
		return read_count(key, value, &device->threads);
	if (!strcmp(key, "max_setups"))
		return read_count(key, value, &model->max_setups);
	if (!strcmp(key, "priority"))
		return read_priority(key, value, &provider->queue_options.priority);
	if (!strcmp(key, "winograd"))
		return read_flag(key, value, "0", WEFT_MODEL_NO_WINOGRAD, &model->flags);
	if (!strcmp(key, "allow_narrowing"))
		return read_flag(key, value, "1", WEFT_MODEL_ALLOW_NARROWING, &model->flags);
	if (!strcmp(key, "device"))
		device->name = value;
	else if (!strcmp(key, "engine"))
		device->engine = value;
	else
		return weft_set_error(-EINVAL, "there is no option \"%s\"", key);
	return 0;
}

static int open_device(struct provider *provider, const OrtSessionOptions *options)
{
	struct weft_device_options device = { .size = sizeof(device) };
	const char *const *keys, *const *values;
	OrtKeyValuePairs *entries = NULL;
	size_t count = 0;
	int err = ORT(GetSessionOptionsConfigEntries, options, &entries);

	if (err)
		return err;
	ort->GetKeyValuePairs(entries, &keys, &values, &count);
	for (size_t i = 0; !err && i < count; i++)
		if (!strncmp(keys[i], PREFIX, strlen(PREFIX)))
			err = read_option(provider, &device, keys[i] + strlen(PREFIX), values[i]);
	err = err ?: weft_device_open(&device, &provider->device);
	ort->ReleaseKeyValuePairs(entries);
	return err;
}

static const char *get_name(const OrtEp *ep)
{
	return PROVIDER_NAME;
}

static OrtStatus *get_capability(OrtEp *ep, const OrtGraph *graph, OrtEpGraphSupportInfo *info)
{
	return to_status(claim_nodes((struct provider *)ep, graph, info));
}

/* ONNX Runtime releases what was made, also after a failure. */
static OrtStatus *compile(OrtEp *ep, const OrtGraph **graphs, const OrtNode **fused, size_t count,
			  OrtNodeComputeInfo **infos, OrtNode **context_nodes)
{
	int err = 0;

	for (size_t i = 0; !err && i < count; i++) {
		struct weft_graph *graph = NULL;

		err = convert_graph(graphs[i], fused[i], &graph);
		err = err ?: partition_create((struct provider *)ep, graph, &infos[i]);
		weft_graph_release(graph);
	}
	return to_status(err);
}

static void release_infos(OrtEp *ep, OrtNodeComputeInfo **infos, size_t count)
{
	for (size_t i = 0; i < count; i++)
		partition_destroy(infos[i]);
}

int provider_create(const OrtSessionOptions *options, const OrtLogger *logger, OrtEp **ep)
{
	struct provider *provider = malloc(sizeof(*provider));
	int err;

	if (!provider)
		return no_memory();
	*provider = (struct provider){
		.ep = { ORT_API_VERSION, get_name, get_capability, compile, release_infos },
		.logger = logger,
		.model_options.size = sizeof(provider->model_options),
		.queue_options.size = sizeof(provider->queue_options),
	};
	err = open_device(provider, options);
	if (err)
		free(provider);
	else
		*ep = &provider->ep;
	return err;
}

void provider_destroy(OrtEp *ep)
{
	weft_device_release(((struct provider *)ep)->device);
	free(ep);
}
