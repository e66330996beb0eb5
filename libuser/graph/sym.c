// SPDX-License-Identifier: MIT
/* Building, simplifying and evaluating symbolic integers. */
#include <math.h>
#include <string.h>

#include "graph/sym.h"

/* A longer sum or product is left as it is, which keeps simplification linear in the graph. */
#define MAX_TERMS 16
#define MAX_VISITS (4 * MAX_TERMS)

union real {
	int64_t bits;
	double value;
};

static double calculate(uint8_t op, double a, double b)
{
	switch (op) {
	case WEFT_SYM_TO_FLOAT32:
		return (float)a;
	case WEFT_SYM_FLOOR:
		return floor(a);
	case WEFT_SYM_CEIL:
		return ceil(a);
	case WEFT_SYM_ROUND:
		return nearbyint(a);
	case WEFT_SYM_SQRT:
		return sqrt(a);
	case WEFT_SYM_REAL_ADD:
		return a + b;
	case WEFT_SYM_REAL_SUB:
		return a - b;
	case WEFT_SYM_REAL_MUL:
		return a * b;
	case WEFT_SYM_REAL_DIV:
		return a / b;
	default:
		return isnan(a) || (op == WEFT_SYM_REAL_MIN ? a < b : a > b) ? a : b;
	}
}

static int64_t apply_to_reals(uint8_t op, union real a, union real b)
{
	if (op == WEFT_SYM_TO_REAL)
		return (union real){ .value = (double)a.bits }.bits;
	if (op == WEFT_SYM_REAL_LT)
		return a.value < b.value;
	if (op != WEFT_SYM_TO_INT)
		return (union real){ .value = calculate(op, a.value, b.value) }.bits;
	if (fabs(a.value) < 0x1p63)
		return (int64_t)a.value;
	return isnan(a.value) ? 0 : a.value < 0 ? INT64_MIN : INT64_MAX;
}

static int64_t apply(uint8_t op, int64_t a, int64_t b)
{
	switch (op) {
	case WEFT_SYM_ADD:
		return (int64_t)((uint64_t)a + (uint64_t)b);
	case WEFT_SYM_MUL:
		return (int64_t)((uint64_t)a * (uint64_t)b);
	case WEFT_SYM_DIV:
		if (b == -1)
			return (int64_t)(0 - (uint64_t)a);
		return b ? a / b : 0;
	case WEFT_SYM_MIN:
		return a < b ? a : b;
	case WEFT_SYM_MAX:
		return a > b ? a : b;
	case WEFT_SYM_EQ:
		return a == b;
	case WEFT_SYM_LT:
		return a < b;
	default:
		return apply_to_reals(op, (union real){ a }, (union real){ b });
	}
}

static bool may_wrap(uint8_t op, int64_t a, int64_t b)
{
	int64_t result;

	return (op == WEFT_SYM_ADD && __builtin_add_overflow(a, b, &result)) ||
	       (op == WEFT_SYM_MUL && __builtin_mul_overflow(a, b, &result));
}

static void bound(struct weft_sym *sym)
{
	const struct weft_sym *a = sym->a, *b = sym->b;
	bool known = true;

	if (sym->op == WEFT_SYM_EQ) {
		sym->high = a->low <= b->high && b->low <= a->high;
		return;
	}
	if (sym->op >= WEFT_SYM_TO_REAL) {
		known = false;
	} else if (sym->op == WEFT_SYM_DIV && b->low <= 0) {
		known = a->low >= 0 && b->low == 0;
		sym->high = a->high;
	} else {
		/* The rest are monotonic in each operand, so the extremes are at the corners. */
		sym->low = INT64_MAX;
		sym->high = INT64_MIN;
		for (int corner = 0; corner < 4; corner++) {
			int64_t x = corner & 1 ? a->high : a->low;
			int64_t y = corner & 2 ? b->high : b->low;

			known &= !may_wrap(sym->op, x, y);
			sym->low = apply(WEFT_SYM_MIN, sym->low, apply(sym->op, x, y));
			sym->high = apply(WEFT_SYM_MAX, sym->high, apply(sym->op, x, y));
		}
	}
	if (!known) {
		sym->low = INT64_MIN;
		sym->high = INT64_MAX;
	}
}

static bool identical(const void *item, const void *key)
{
	const struct weft_sym *x = item, *y = key;

	return x->op == y->op && x->a == y->a && x->b == y->b && x->input == y->input &&
	       x->index == y->index && x->hint == y->hint;
}

static struct weft_sym *intern(const struct weft_sym *key)
{
	struct weft_sym_pool *pool = key->pool;
	uint64_t hash = weft_hash(weft_hash(key->op, (uint64_t)key->hint), key->input);
	struct weft_sym *sym;

	hash = weft_hash(weft_hash(hash, (uintptr_t)key->a), (uintptr_t)key->b);
	sym = weft_set_find(&pool->set, hash, key, identical);
	if (sym)
		return sym;

	sym = weft_scope_copy(pool->scope, key, 1, sizeof(*key));
	pool->all = weft_scope_grow(pool->scope, pool->all, pool->count, sizeof(struct weft_sym *));
	sym->id = pool->count;
	pool->all[pool->count++] = sym;
	weft_set_add(pool->scope, &pool->set, hash, sym);
	return sym;
}

struct weft_sym *weft_sym_const(struct weft_sym_pool *pool, int64_t value)
{
	struct weft_sym key = { .pool = pool, .op = WEFT_SYM_CONST };

	key.hint = key.low = key.high = value;
	return intern(&key);
}

struct weft_sym *weft_sym_axis(struct weft_sym_pool *pool, uint32_t input, uint32_t axis,
			       int64_t hint)
{
	struct weft_sym key = { .pool = pool, .op = WEFT_SYM_AXIS, .input = input, .index = axis };

	key.hint = hint;
	key.high = INT32_MAX;
	return intern(&key);
}

struct weft_sym *weft_sym_element(struct weft_sym_pool *pool, uint32_t input, uint32_t index,
				  int64_t hint)
{
	struct weft_sym key = {
		.pool = pool, .op = WEFT_SYM_ELEMENT, .input = input, .index = index
	};

	key.hint = hint;
	key.low = INT64_MIN;
	key.high = INT64_MAX;
	return intern(&key);
}

struct weft_sym *weft_sym_capacity(struct weft_sym_pool *pool, int64_t hint)
{
	struct weft_sym key = { .pool = pool, .op = WEFT_SYM_CAPACITY };

	key.hint = hint;
	key.high = INT32_MAX;
	return intern(&key);
}

static struct weft_sym *combine(uint8_t op, struct weft_sym *a, struct weft_sym *b)
{
	struct weft_sym key = { .pool = a->pool, .op = op, .a = a, .b = b };

	key.hint = apply(op, a->hint, b->hint);
	bound(&key);
	if (key.low == key.high || (weft_sym_is_const(a) && weft_sym_is_const(b)))
		return weft_sym_const(a->pool, key.hint);
	return intern(&key);
}

/*
 * A flattened sum (constant + each term times its count) or product (constant times each term to
 * the power of its count), sorted by id so that equal ones are rebuilt as one expression.
 */
struct terms {
	int64_t constant;
	int nr_terms, nr_visits;
	struct term {
		struct weft_sym *sym;
		int64_t count;
	} terms[MAX_TERMS];
};

static bool add_term(struct terms *list, struct weft_sym *sym, int64_t count)
{
	struct term *term = list->terms, *end = term + list->nr_terms;

	while (term < end && term->sym->id < sym->id)
		term++;
	if (term < end && term->sym == sym) {
		term->count = apply(WEFT_SYM_ADD, term->count, count);
		return true;
	}
	if (list->nr_terms == MAX_TERMS)
		return false;
	memmove(term + 1, term, (size_t)(end - term) * sizeof(*term));
	*term = (struct term){ sym, count };
	list->nr_terms++;
	return true;
}

static bool flatten_sum(struct terms *sum, struct weft_sym *sym, int64_t count)
{
	if (++sum->nr_visits > MAX_VISITS)
		return false;
	if (weft_sym_is_const(sym)) {
		count = apply(WEFT_SYM_MUL, count, sym->hint);
		sum->constant = apply(WEFT_SYM_ADD, sum->constant, count);
		return true;
	}
	if (sym->op == WEFT_SYM_ADD)
		return flatten_sum(sum, sym->a, count) && flatten_sum(sum, sym->b, count);
	if (sym->op == WEFT_SYM_MUL && weft_sym_is_const(sym->b))
		return flatten_sum(sum, sym->a, apply(WEFT_SYM_MUL, count, sym->b->hint));
	return add_term(sum, sym, count);
}

static bool flatten_product(struct terms *product, struct weft_sym *sym)
{
	if (++product->nr_visits > MAX_VISITS)
		return false;
	if (weft_sym_is_const(sym)) {
		product->constant = apply(WEFT_SYM_MUL, product->constant, sym->hint);
		return true;
	}
	if (sym->op == WEFT_SYM_MUL)
		return flatten_product(product, sym->a) && flatten_product(product, sym->b);
	return add_term(product, sym, 1);
}

/* Appends a constant to @sym, which may be NULL, unless it changes nothing. */
static struct weft_sym *finish(struct weft_sym_pool *pool, uint8_t op, struct weft_sym *sym,
			       int64_t constant)
{
	if (!sym)
		return weft_sym_const(pool, constant);
	if (constant == (op == WEFT_SYM_MUL))
		return sym;
	return combine(op, sym, weft_sym_const(pool, constant));
}

static struct weft_sym *build_product(struct weft_sym_pool *pool, const struct terms *product)
{
	struct weft_sym *result = NULL;

	for (int i = 0; i < product->nr_terms; i++) {
		struct weft_sym *factor = product->terms[i].sym;

		for (int64_t n = 0; n < product->terms[i].count; n++)
			result = result ? combine(WEFT_SYM_MUL, result, factor) : factor;
	}
	return finish(pool, WEFT_SYM_MUL, result, product->constant);
}

struct weft_sym *weft_sym_add(struct weft_sym *a, struct weft_sym *b)
{
	struct weft_sym *result = NULL;
	struct terms sum = { 0 };

	if (!flatten_sum(&sum, a, 1) || !flatten_sum(&sum, b, 1))
		return combine(WEFT_SYM_ADD, a, b);
	for (int i = 0; i < sum.nr_terms; i++) {
		struct weft_sym *term = sum.terms[i].sym;

		if (!sum.terms[i].count)
			continue;
		term = finish(a->pool, WEFT_SYM_MUL, term, sum.terms[i].count);
		result = result ? combine(WEFT_SYM_ADD, result, term) : term;
	}
	return finish(a->pool, WEFT_SYM_ADD, result, sum.constant);
}

struct weft_sym *weft_sym_mul(struct weft_sym *a, struct weft_sym *b)
{
	struct terms product = { .constant = 1 };

	if (!flatten_product(&product, a) || !flatten_product(&product, b))
		return combine(WEFT_SYM_MUL, a, b);
	return build_product(a->pool, &product);
}

struct weft_sym *weft_sym_affine(struct weft_sym *a, int64_t factor, int64_t addend)
{
	return weft_sym_add(weft_sym_mul(a, weft_sym_const(a->pool, factor)),
			    weft_sym_const(a->pool, addend));
}

struct weft_sym *weft_sym_sub(struct weft_sym *a, struct weft_sym *b)
{
	return weft_sym_add(a, weft_sym_affine(b, -1, 0));
}

/* Whether the hints of a product multiply without wrapping, as those of any real shape do. */
static bool is_exact(const struct terms *product)
{
	int64_t value = product->constant;

	for (int i = 0; i < product->nr_terms; i++)
		for (int64_t n = 0; n < product->terms[i].count; n++)
			if (__builtin_mul_overflow(value, product->terms[i].sym->hint, &value))
				return false;
	return true;
}

/* Cancelling factors is what keeps the -1 of a Reshape constant where it can be. */
static struct weft_sym *cancel(struct weft_sym *a, struct weft_sym *b)
{
	struct terms over = { .constant = 1 }, under = { .constant = 1 };

	if (!b->hint || !flatten_product(&over, a) || !flatten_product(&under, b) ||
	    !is_exact(&over) || !is_exact(&under) || under.constant <= 0 ||
	    over.constant % under.constant)
		return NULL;
	over.constant /= under.constant;
	for (int i = 0; i < under.nr_terms; i++)
		if (!add_term(&over, under.terms[i].sym, -under.terms[i].count))
			return NULL;
	for (int i = 0; i < over.nr_terms; i++)
		if (over.terms[i].count < 0)
			return NULL;
	weft_sym_equals(b, 0);
	return build_product(a->pool, &over);
}

struct weft_sym *weft_sym_div(struct weft_sym *a, struct weft_sym *b)
{
	struct weft_sym *quotient = cancel(a, b);

	return quotient ? quotient : combine(WEFT_SYM_DIV, a, b);
}

struct weft_sym *weft_sym_div_up(struct weft_sym *a, int64_t divisor)
{
	struct weft_sym *one = weft_sym_const(a->pool, 1);

	if (divisor <= INT32_MAX)
		return weft_sym_div(weft_sym_affine(a, 1, divisor - 1),
				    weft_sym_const(a->pool, divisor));
	/* The usual form would wrap. This one relies on -1 / divisor being 0. */
	return weft_sym_add(weft_sym_div(weft_sym_sub(a, one), weft_sym_const(a->pool, divisor)),
			    weft_sym_min(a, one));
}

struct weft_sym *weft_sym_min(struct weft_sym *a, struct weft_sym *b)
{
	if (a == b || a->high <= b->low)
		return a;
	return b->high <= a->low ? b : combine(WEFT_SYM_MIN, a, b);
}

struct weft_sym *weft_sym_max(struct weft_sym *a, struct weft_sym *b)
{
	if (a == b || a->low >= b->high)
		return a;
	return b->low >= a->high ? b : combine(WEFT_SYM_MAX, a, b);
}

struct weft_sym *weft_sym_eq(struct weft_sym *a, struct weft_sym *b)
{
	return weft_sym_same(a, b) ? weft_sym_const(a->pool, 1) : combine(WEFT_SYM_EQ, a, b);
}

struct weft_sym *weft_sym_lt(struct weft_sym *a, struct weft_sym *b)
{
	return weft_sym_same(a, b) ? weft_sym_const(a->pool, 0) : combine(WEFT_SYM_LT, a, b);
}

struct weft_sym *weft_sym_number(struct weft_sym_pool *pool, double value)
{
	return weft_sym_const(pool, (union real){ .value = value }.bits);
}

struct weft_sym *weft_sym_real(uint8_t op, struct weft_sym *a, struct weft_sym *b)
{
	return combine(op, a, b ? b : a);
}

double weft_sym_real_hint(const struct weft_sym *real)
{
	return (union real){ real->hint }.value;
}

struct weft_sym *weft_sym_root(struct weft_sym *sym)
{
	for (; sym->alias; sym = sym->alias)
		if (sym->alias->alias)
			sym->alias = sym->alias->alias;
	return sym;
}

bool weft_sym_same(struct weft_sym *a, struct weft_sym *b)
{
	return weft_sym_root(a) == weft_sym_root(b);
}

int64_t weft_sym_fix(struct weft_sym *sym)
{
	sym->guarded = true;
	return sym->hint;
}

bool weft_sym_equal(struct weft_sym *a, struct weft_sym *b)
{
	if (!weft_sym_fix(weft_sym_eq(a, b)))
		return false;
	a = weft_sym_root(a);
	b = weft_sym_root(b);
	if (a == b)
		return true;
	if (weft_sym_is_const(b) || (!weft_sym_is_const(a) && b->id < a->id))
		a->alias = b;
	else
		b->alias = a;
	return true;
}

bool weft_sym_equals(struct weft_sym *a, int64_t value)
{
	return weft_sym_equal(a, weft_sym_const(a->pool, value));
}

bool weft_sym_below(struct weft_sym *a, int64_t value)
{
	return weft_sym_fix(weft_sym_lt(a, weft_sym_const(a->pool, value)));
}

uint64_t weft_element_bits(uint32_t dtype, const void *data, size_t index)
{
	size_t size = weft_dtype_size(dtype);
	uint64_t element = 0;

	memcpy(&element, (const char *)data + index * size, size);
	if (dtype == WEFT_INT32)
		return (uint64_t)(int64_t)(int32_t)element;
	return dtype == WEFT_BOOL ? !!element : element;
}

bool weft_sym_evaluate(const struct weft_sym_pool *pool, const struct weft_feed *feed,
		       int64_t *values)
{
	for (uint32_t i = 0; i < pool->count; i++) {
		const struct weft_sym *sym = pool->all[i];

		if (sym->op == WEFT_SYM_CONST)
			values[i] = sym->hint;
		else if (sym->op == WEFT_SYM_AXIS)
			values[i] = feed->types[sym->input].dims[sym->index];
		else if (sym->op == WEFT_SYM_CAPACITY)
			values[i] = feed->caching->capacity;
		else if (sym->op != WEFT_SYM_ELEMENT)
			values[i] = apply(sym->op, values[sym->a->id], values[sym->b->id]);
		else if (weft_feed_values(feed, sym->input))
			/* The guards on this input's axes came earlier, so the element exists. */
			values[i] =
				(int64_t)weft_element_bits(feed->types[sym->input].dtype,
							   feed->values[sym->input], sym->index);
		else
			return false;
		if (sym->guarded && values[i] != sym->hint)
			return false;
	}
	return true;
}
