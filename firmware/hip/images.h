/* SPDX-License-Identifier: MIT */
/* The code objects that are built into the plug-in. */
#ifndef WEFT_HIP_IMAGES_H
#define WEFT_HIP_IMAGES_H

struct weft_hip_image {
	const char *target; /* an architecture, or "any" if the runtime picks from a bundle */
	const char *family; /* as in kernels/list.h */
	const void *data;
};

/* Ends with a NULL target. */
extern const struct weft_hip_image weft_hip_images[];
/* The architectures, for people. */
extern const char weft_hip_targets[];

#endif
