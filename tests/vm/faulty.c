// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A module that makes the mistakes that it is asked for, to show that the guest reports them. */
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/slab.h>

static bool warn, use_after_free, lock_order, leak;
module_param(warn, bool, 0);
module_param(use_after_free, bool, 0);
module_param(lock_order, bool, 0);
module_param(leak, bool, 0);

static void lock_both(struct mutex *outer, struct mutex *inner)
{
	mutex_lock(outer);
	mutex_lock(inner);
	mutex_unlock(inner);
	mutex_unlock(outer);
}

static noinline void *allocate(void)
{
	void *memory = kzalloc(64, GFP_KERNEL);

	OPTIMIZER_HIDE_VAR(memory);
	return memory;
}

static int __init faulty_init(void)
{
	static DEFINE_MUTEX(first);
	static DEFINE_MUTEX(second);

	WARN_ON(warn);
	if (use_after_free) {
		char *memory = allocate();

		kfree(memory);
		OPTIMIZER_HIDE_VAR(memory);
		READ_ONCE(*memory);
	}
	if (lock_order) {
		lock_both(&first, &second);
		lock_both(&second, &first);
	}
	/* A stale pointer on some stack may hide one of them. */
	for (int i = 0; leak && i < 8; i++)
		allocate();
	return 0;
}
module_init(faulty_init);

MODULE_DESCRIPTION("Mistakes for the debug kernel to find");
MODULE_LICENSE("Dual MIT/GPL");
