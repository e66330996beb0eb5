# SPDX-License-Identifier: GPL-2.0-only OR MIT
# weft.ko, for `make module` or `make -C KDIR M=$PWD modules`.

obj-m := weft.o
weft-y := $(addprefix driver/,array.o buffer.o client.o context.o device.o fence.o job.o main.o \
	object.o pci.o program.o query.o queue.o ring.o schedule.o status.o submit.o sync.o \
	watchdog.o)
ccflags-y := -I$(src)/uapi
