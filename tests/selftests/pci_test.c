// SPDX-License-Identifier: MIT
/* Which ivshmem devices the driver takes, and finding its own again after a removal. */
#include <fcntl.h>
#include <stddef.h>

#include "admin.h"
#include "fixture.h"
#include "system.h"
#include "weft_link.h"

#define FIRMWARE(field) offsetof(struct weft_link_control, firmware.field)

/* A device that is not bound. */
FIXTURE(pci)
{
	char address[32];
};

FIXTURE_SETUP(pci)
{
	find_pci_address(self->address);
	write_file(DRIVER "/unbind", self->address);
}

static int try_bind(const char *address)
{
	int fd = open(DRIVER "/bind", O_WRONLY | O_CLOEXEC);
	int err = write(fd, address, strlen(address)) < 0 ? -errno : 0;

	close(fd);
	return err;
}

FIXTURE_TEARDOWN(pci)
{
	struct client client;

	host("poke", FIRMWARE(magic), (uint32_t)WEFT_LINK_MAGIC);
	host("poke", FIRMWARE(version), WEFT_LINK_VERSION);
	if (access(DEVICE_NODE, F_OK))
		ASSERT_EQ(0, try_bind(self->address));
	client_open(&client);
	EXPECT_EQ(WEFT_FAULT_NONE, run_one(&client, client.increment));
	client_close(&client);
}

TEST_F_TIMEOUT(pci, declines_a_device_that_is_not_wefts, LONG_TEST_S)
{
	host("poke", FIRMWARE(magic), 0);
	EXPECT_EQ(-ENODEV, try_bind(self->address));
}

TEST_F_TIMEOUT(pci, refuses_another_version_and_names_both, LONG_TEST_S)
{
	char message[80];

	host("poke", FIRMWARE(version), 77);
	EXPECT_EQ(-EPROTO, try_bind(self->address));
	snprintf(message, sizeof(message), "link version 77, and this driver version %u",
		 WEFT_LINK_VERSION);
	EXPECT_TRUE(kernel_logged(message));
}

TEST_F_TIMEOUT(pci, gives_up_on_a_firmware_that_never_answers, LONG_TEST_S)
{
	host("STOP", 0, 0);
	EXPECT_EQ(-ETIMEDOUT, try_bind(self->address));
	host("CONT", 0, 0);
}

TEST_F_TIMEOUT(pci, is_found_by_a_rescan, LONG_TEST_S)
{
	char path[80];

	snprintf(path, sizeof(path), "/sys/bus/pci/devices/%s/remove", self->address);
	write_file(path, "1");
	write_file("/sys/bus/pci/rescan", "1");
	EXPECT_EQ(0, access(DEVICE_NODE, F_OK));
}

TEST_HARNESS_MAIN
