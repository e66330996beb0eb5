/* SPDX-License-Identifier: MIT */
/* Defines what images.h declares, from the file TARGET/FAMILY.co for each of TARGETS and FAMILIES. */

	.macro image target, family
	.section .rodata
1:	.asciz "\target"
2:	.asciz "\family"
	.balign 64
3:	.incbin "\target/\family\().co"
	.section .data.rel.ro, "aw"
	.quad 1b, 2b, 3b
	.endm

	.section .data.rel.ro, "aw"
	.balign 8
	.globl weft_hip_images
	.hidden weft_hip_images
weft_hip_images:
	.irp each_target, TARGETS
	.irp each_family, FAMILIES
	image \each_target, \each_family
	.endr
	.endr
	.quad 0, 0, 0

	.section .rodata
	.globl weft_hip_targets
	.hidden weft_hip_targets
weft_hip_targets:
	.asciz TARGET_NAMES

	.section .note.GNU-stack, "", %progbits
