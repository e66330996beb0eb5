/* SPDX-License-Identifier: MIT */
/* All of libweft. */
#ifndef WEFT_WEFT_H
#define WEFT_WEFT_H

#include <weft/base.h>
#include <weft/cache.h>
#include <weft/capture.h>
#include <weft/channel.h>
#include <weft/custom.h>
#include <weft/device.h>
#include <weft/event.h>
#include <weft/graph.h>
#include <weft/model.h>
#include <weft/observe.h>
#include <weft/onnx.h>
#include <weft/operation.h>
#include <weft/operators.h>
#include <weft/plan.h>
#include <weft/record.h>
#include <weft/task.h>
#include <weft/tenant.h>
#include <weft/tensor.h>

#endif
