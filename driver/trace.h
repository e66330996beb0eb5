/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Tracepoints for the stages of a job, which its fence's context and sequence number name. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM weft

#if !defined(WEFT_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define WEFT_TRACE_H

#include <linux/tracepoint.h>

#include "job.h"
#include "queue.h"
#include "tenant.h"

/* clang-format off */
DECLARE_EVENT_CLASS(weft_job,
		    TP_PROTO(const struct weft_job *job),
		    TP_ARGS(job),
		    TP_STRUCT__entry(__field(u64, tenant)
				     __field(u64, context)
				     __field(u64, seqno)),
		    TP_fast_assign(__entry->tenant = job->queue->object.tenant->cgroup;
				   __entry->context = job->queue->timeline;
				   __entry->seqno = job->message->seq;),
		    TP_printk("tenant=%llu context=%llu seqno=%llu",
			      __entry->tenant, __entry->context, __entry->seqno));

/* It has joined its queue. */
DEFINE_EVENT(weft_job, weft_job_submit, TP_PROTO(const struct weft_job *job), TP_ARGS(job));

/* Its dependencies are met, and it has gone to the firmware. */
DEFINE_EVENT(weft_job, weft_job_start, TP_PROTO(const struct weft_job *job), TP_ARGS(job));

/* Its fence is about to signal. */
TRACE_EVENT(weft_job_done,
	    TP_PROTO(const struct weft_job *job),
	    TP_ARGS(job),
	    TP_STRUCT__entry(__field(u64, tenant)
			     __field(u64, context)
			     __field(u64, seqno)
			     __field(u64, busy_ns)
			     __field(u32, fault)),
	    TP_fast_assign(__entry->tenant = job->queue->object.tenant->cgroup;
			   __entry->context = job->queue->timeline;
			   __entry->seqno = job->message->seq;
			   __entry->busy_ns = job->status.busy_ns;
			   __entry->fault = job->status.fault.code;),
	    TP_printk("tenant=%llu context=%llu seqno=%llu busy_ns=%llu fault=%u",
		      __entry->tenant, __entry->context, __entry->seqno, __entry->busy_ns,
		      __entry->fault));
/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
