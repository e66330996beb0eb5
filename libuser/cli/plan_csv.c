// SPDX-License-Identifier: MIT
/* Reads and writes buffers in MiniMalloc's CSV format: id, lower, upper, size and alignment. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <csv.h>

#include "plan.h"

#define BOM "\xef\xbb\xbf"
#define DELIMITERS ",;\t"
#define MAX_COLUMNS 16384 /* as in a spreadsheet */
#define MAX_FIELD_BYTES 65536

enum column {
	UNNAMED,
	ID,
	LOWER,
	UPPER,
	SIZE,
	ALIGNMENT,
	OFFSET,
	NR_COLUMNS
};

static const char *const names[NR_COLUMNS] = { "",     "id",	    "lower", "upper",
					       "size", "alignment", "offset" };

struct reader {
	struct chart *chart;
	int err;
	size_t line;
	bool has_header, has_delimiter;
	uint8_t columns[MAX_COLUMNS];
	/* The row in hand. */
	struct chart_row row;
	size_t nr_fields;
	bool filled[NR_COLUMNS], has_text;
};

static int read_name(struct reader *reader, size_t field, const char *text)
{
	for (int column = ID; column < NR_COLUMNS; column++) {
		if (strcasecmp(text, names[column]) != 0)
			continue;
		if (reader->filled[column])
			return fail(-EINVAL, "there are two \"%s\" columns", names[column]);
		reader->filled[column] = true;
		reader->columns[field] = (uint8_t)column;
		return 0;
	}
	return fail(
		-EINVAL,
		"\"%.80s\" is not a column; the header is id,lower,upper,size and optionally alignment",
		text);
}

static int read_number(enum column column, const char *text, int64_t least, int64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoll(text, &end, 10);
	if (end == text || end[strspn(end, " ")])
		return fail(-EINVAL, "%s \"%.80s\" is not a whole number in plain digits",
			    names[column], text);
	if (errno)
		return fail(-EINVAL, "%s %.80s does not fit in 64 bits", names[column], text);
	if (*number < least)
		return fail(-EINVAL, "%s %s is less than %" PRId64, names[column], text, least);
	return 0;
}

static int read_value(struct reader *reader, size_t field, const char *text)
{
	enum column column = reader->columns[field];
	struct chart_row *row = &reader->row;

	reader->filled[column] = true;
	switch (column) {
	case ID:
		row->id = strdup(text);
		return row->id ? 0 : no_memory();
	case LOWER:
	case UPPER:
		return read_number(column, text, INT64_MIN,
				   column == LOWER ? &row->lower : &row->upper);
	case SIZE:
		return read_number(column, text, 0, (int64_t *)&row->size);
	case ALIGNMENT:
		return read_number(column, text, 1, (int64_t *)&row->alignment);
	case OFFSET:
		return 0;
	default:
		return fail(-EINVAL, "field %zu, \"%.80s\", has no column in the header", field + 1,
			    text);
	}
}

static void on_field(void *text, size_t length, void *context)
{
	struct reader *reader = context;
	size_t field = reader->nr_fields++;

	if (reader->err || !length || strspn(text, " \t") == length)
		return;
	reader->has_text = true;
	if (field >= MAX_COLUMNS)
		reader->err = fail(-E2BIG, "it has more than %d fields", MAX_COLUMNS);
	else
		reader->err = (reader->has_header ? read_value : read_name)(reader, field, text);
}

static int take_row(struct reader *reader)
{
	struct chart_row *row;

	for (int column = ID; column <= SIZE; column++)
		if (!reader->filled[column])
			return fail(-EINVAL, "the %s has no \"%s\"",
				    reader->has_header ? "row" : "header", names[column]);
	if (!reader->has_header) {
		reader->has_header = true;
		reader->chart->has_alignment = reader->filled[ALIGNMENT];
		return 0;
	}
	if (reader->chart->nr_rows == WEFT_PLAN_MAX_BUFFERS)
		return fail(-E2BIG, "a plan has at most %u buffers", WEFT_PLAN_MAX_BUFFERS);
	row = chart_add_row(reader->chart);
	if (!row)
		return no_memory();
	*row = reader->row;
	row->line = reader->line;
	reader->row.id = NULL;
	return 0;
}

static void on_row(int terminator, void *context)
{
	struct reader *reader = context;

	if (!reader->err && reader->has_text)
		reader->err = take_row(reader);
	free(reader->row.id);
	reader->row = (struct chart_row){ .alignment = 1 };
	memset(reader->filled, 0, sizeof(reader->filled));
	reader->nr_fields = 0;
	reader->has_text = false;
	reader->has_delimiter = reader->has_header;
}

/* Byte by byte, since libcsv does not count lines. The header's first delimiter is the file's. */
static int parse(struct reader *reader, struct csv_parser *parser, FILE *file)
{
	size_t position = 0;

	for (int c, previous = 0; (c = getc_unlocked(file)) != EOF; previous = c) {
		char byte = (char)c;

		if (position < strlen(BOM) && byte == BOM[position++])
			continue;
		position = strlen(BOM);
		reader->line += previous == '\n' || (previous == '\r' && c != '\n');
		if (!c)
			return fail(-EINVAL, "it has a zero byte; save the file as UTF-8 CSV");
		if (!reader->has_delimiter && strchr(DELIMITERS, c)) {
			csv_set_delim(parser, (unsigned char)c);
			reader->has_delimiter = true;
		}
		if (csv_parse(parser, &byte, 1, on_field, on_row, reader) != 1)
			return csv_error(parser) == CSV_EPARSE ?
				       fail(-EINVAL, "a quote is out of place") :
				       no_memory();
		if (reader->err)
			return reader->err;
		if (csv_get_buffer_size(parser) > MAX_FIELD_BYTES)
			return fail(-E2BIG, "a field passes %d bytes, or a quote is not closed",
				    MAX_FIELD_BYTES);
	}
	if (ferror(file))
		return fail(-errno, "%s", strerror(errno));
	if (csv_fini(parser, on_field, on_row, reader))
		return fail(-EINVAL, "a quote is not closed");
	if (!reader->err && !reader->has_header)
		return fail(-EINVAL, "there is no header, such as id,lower,upper,size");
	return reader->err;
}

static int by_id(const void *a, const void *b)
{
	const struct chart_row *first = *(void *const *)a, *second = *(void *const *)b;
	int order = strcmp(first->id, second->id);

	return order ? order : (first > second) - (first < second);
}

static int check_ids(struct reader *reader)
{
	const struct chart *chart = reader->chart;
	const struct chart_row **rows = calloc(chart->nr_rows + 1, sizeof(void *));
	int err = 0;

	if (!rows)
		return no_memory();
	for (size_t i = 0; i < chart->nr_rows; i++)
		rows[i] = &chart->rows[i];
	qsort(rows, chart->nr_rows, sizeof(void *), by_id);
	for (size_t i = 1; !err && i < chart->nr_rows; i++) {
		if (strcmp(rows[i - 1]->id, rows[i]->id) != 0)
			continue;
		reader->line = rows[i]->line;
		err = fail(-EINVAL, "id \"%.80s\" is already on line %zu", rows[i]->id,
			   rows[i - 1]->line);
	}
	free(rows);
	return err;
}

/* Not tabs, which may be the delimiter. */
static int is_space(unsigned char c)
{
	return c == ' ';
}

int chart_read_csv(struct chart *chart, const char *path)
{
	struct reader reader = { chart, .line = 1 };
	FILE *file = fopen(path, "re");
	struct csv_parser parser;
	int err;

	if (!file)
		return system_error(path);
	csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_APPEND_NULL);
	csv_set_space_func(&parser, is_space);
	err = parse(&reader, &parser, file);
	if (!err)
		err = check_ids(&reader);
	free(reader.row.id);
	csv_free(&parser);
	fclose(file);
	return err ? fail(err, "%s: line %zu: %s", path, reader.line, weft_last_error()) : 0;
}

/* Whether a spreadsheet would run @id. A signed whole number is harmless. */
static bool is_formula(const char *id)
{
	id += strspn(id, " \n");
	if (*id == '+' || *id == '-')
		return !id[1] || id[1 + strspn(id + 1, "0123456789")];
	return *id && strchr("=@\t\r", *id);
}

static int write_id(const char *id, FILE *file)
{
	char *text;

	if (asprintf(&text, "%s%s", is_formula(id) ? "'" : "", id) < 0)
		return no_memory();
	if (strpbrk(text, DELIMITERS "\"\r\n "))
		csv_fwrite(file, text, strlen(text));
	else
		fputs(text, file);
	free(text);
	return 0;
}

int chart_write_csv(const struct chart *chart, FILE *file)
{
	fprintf(file, "id,lower,upper,size%s,offset\n", chart->has_alignment ? ",alignment" : "");
	for (size_t i = 0; i < chart->nr_rows; i++) {
		const struct chart_row *row = &chart->rows[i];

		if (write_id(row->id, file))
			return -ENOMEM;
		fprintf(file, ",%" PRId64 ",%" PRId64 ",%" PRIu64, row->lower, row->upper,
			row->size);
		if (chart->has_alignment)
			fprintf(file, ",%" PRIu64, row->alignment);
		fprintf(file, ",%" PRIu64 "\n", row->offset);
	}
	return 0;
}
