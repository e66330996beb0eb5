# SPDX-License-Identifier: GPL-2.0-only OR MIT
# weft.ko, for `make module` or `make -C KDIR M=$PWD modules`.

obj-m := weft.o
weft-y := $(addprefix driver/,buffer.o client.o context.o debug.o device.o fence.o ioctl.o job.o \
	local.o main.o mmap.o object.o pages.o pci.o prime.o program.o query.o queue.o recovery.o \
	ring.o schedule.o status.o submit.o sync.o tenant.o trace.o watchdog.o window.o)
ccflags-y := -I$(src)/uapi
CFLAGS_driver/trace.o := -I$(src)/driver
