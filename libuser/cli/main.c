// SPDX-License-Identifier: MIT
/* Picks the command, and turns its outcome into an exit status. */
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

static const struct command *const commands[] = {
	&run_command,	  &bench_command, &inspect_command, &plan_command,
	&devices_command, &top_command,	  &tenant_command,  &doctor_command,
};

static void print_help(FILE *file)
{
	fputs("Usage: weft COMMAND [ARGUMENT...]\n\nRuns ONNX models on Weft devices.\n\n", file);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(file, "  %-9s%s\n", commands[i]->name, commands[i]->summary);
	fputs("\n'weft COMMAND --help' lists a command's options, and 'weft --version' the version.\n"
	      "The exit status is 0 for success, 1 for a failure and 2 for a wrong call.\n",
	      file);
}

static int call(const struct command *command, int argc, char **argv)
{
	struct options options;
	int status = EXIT_SUCCESS;
	int err = options_parse(&options, command, argc, argv);

	if (err == -EINVAL) {
		print_message("%s; see 'weft %s --help'", weft_last_error(), command->name);
		status = EXIT_USAGE;
	} else if (err) {
		status = conclude(err);
	} else if (options.help) {
		options_print_help(command);
	} else {
		status = command->run(&options);
	}
	options_fini(&options);
	return status;
}

static int dispatch(int argc, char **argv)
{
	if (argc < 2) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h")) {
		print_help(stdout);
		return EXIT_SUCCESS;
	}
	if (!strcmp(argv[1], "--version")) {
		printf("weft %s\n", weft_version());
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(argv[1], commands[i]->name))
			return call(commands[i], argc - 1, argv + 1);
	print_message("unknown command \"%s\"; see 'weft --help'", argv[1]);
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	int status;

	/* ONNX's names are UTF-8, whatever the user's locale. */
	setlocale(LC_CTYPE, "C.UTF-8");
	/* Let a write past the file size limit fail, so that it is reported and cleaned up. */
	signal(SIGXFSZ, SIG_IGN);
	interrupt_init();

	status = dispatch(argc, argv);
	interrupt_fini();
	if ((fflush(stdout) || ferror(stdout)) && status == EXIT_SUCCESS)
		return conclude(system_error("standard output"));
	return status;
}
