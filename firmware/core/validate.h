/* SPDX-License-Identifier: MIT */
/* The validator, which turns untrusted bytes into code that an engine may trust. */
#ifndef WEFT_FW_VALIDATE_H
#define WEFT_FW_VALIDATE_H

#include "core/engine.h"
#include "weft_fw.h"

/*
 * Copies @bytes, which may be changing meanwhile, and checks the copy against weft_cmd.h and
 * @engine. Returns 0, or -EINVAL, -ENOTSUP or -ENOMEM with @refusal filled in.
 *
 * In the copy, an empty view has a zero offset and zero strides, so that an engine's address
 * arithmetic cannot overflow on a view that has no bounds to check.
 */
int weft_code_create(const struct weft_engine_desc *engine, const void *bytes, size_t size,
		     struct weft_code **code, struct weft_fw_refusal *refusal);
void weft_code_destroy(struct weft_code *code);

#endif
