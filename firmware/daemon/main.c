// SPDX-License-Identifier: MIT
/* weftd, which runs the firmware for the local link and for virtual machines. */
#include "daemon/weftd.h"

int main(int argc, char **argv)
{
	struct weftd_options options;

	weftd_options_parse(&options, argc, argv);
	return weftd_supervise(&options);
}
