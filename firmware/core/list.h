/* SPDX-License-Identifier: MIT */
/* Circular intrusive lists. A node that is on no list points to itself. */
#ifndef WEFT_FW_LIST_H
#define WEFT_FW_LIST_H

#include <stdbool.h>
#include <stddef.h>

struct weft_list {
	struct weft_list *next, *prev;
};

#define weft_list_entry(node, type, member) \
	((type *)(void *)((char *)(node)-offsetof(type, member)))

static inline void weft_list_init(struct weft_list *list)
{
	list->next = list->prev = list;
}

static inline bool weft_list_empty(const struct weft_list *list)
{
	return list->next == list;
}

static inline void weft_list_append(struct weft_list *list, struct weft_list *node)
{
	node->prev = list->prev;
	node->next = list;
	list->prev->next = node;
	list->prev = node;
}

static inline void weft_list_remove(struct weft_list *node)
{
	node->prev->next = node->next;
	node->next->prev = node->prev;
	weft_list_init(node);
}

#endif
