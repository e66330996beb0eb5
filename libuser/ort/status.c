// SPDX-License-Identifier: MIT
/* Carries failures between ONNX Runtime's statuses and libweft's errors. */
#include "provider.h"

int from_status(OrtStatus *status)
{
	if (!status)
		return 0;
	weft_set_error(0, "%s", ort->GetErrorMessage(status));
	ort->ReleaseStatus(status);
	return -EIO;
}

OrtStatus *to_status(int err)
{
	OrtErrorCode code = ORT_EP_FAIL;

	if (!err)
		return NULL;
	if (err == -EINVAL || err == -ERANGE)
		code = ORT_INVALID_ARGUMENT;
	else if (err == -ENOTSUP)
		code = ORT_NOT_IMPLEMENTED;
	weft_set_error(0, "Weft: %s", weft_last_error());
	return ort->CreateStatus(code, weft_last_error());
}
