/* SPDX-License-Identifier: MIT */
/*
 * What root can do to the device, in the guest and on its host. A failure ends the test.
 *
 * tests/selftests/run runs a program as root if its own source file includes this header.
 */
#ifndef WEFT_SELFTEST_ADMIN_H
#define WEFT_SELFTEST_ADMIN_H

#include <stddef.h>
#include <stdint.h>

#define DRIVER "/sys/bus/pci/drivers/weft"

void write_file(const char *path, const char *text);
/* Writes the name of the device's parent to a file of its driver, such as "unbind". */
void tell_driver(const char *driver, const char *file, const char *name);
void find_pci_address(char address[static 32]);

/* Has something done to weftd or the device, and returns the answer. See tests/vm/control. */
uint32_t host(const char *verb, size_t offset, uint32_t value);

#endif
