// SPDX-License-Identifier: MIT
/* weft doctor: tries each device, and says how to mend what does not work. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "doctor.h"

#define MAX_TEXT 2048

static const char *const verdicts[] = { "ok", "warning", "problem" };

struct survey {
	struct doctor doctor;
	const char *named; /* by $WEFT_DEVICE, until it has been tried */
	unsigned int nr_nodes;
};

void doctor_note(struct doctor *doctor, enum verdict verdict, const char *subject,
		 const char *format, ...)
{
	char text[MAX_TEXT];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	doctor->nr_problems += verdict == VERDICT_PROBLEM;
	doctor->checks = json_push(
		doctor->checks, json_pack("{s:o, s:s, s:o}", "check", json_text(subject), "status",
					  verdicts[verdict], "finding", json_text(text)));
}

void doctor_advise(struct doctor *doctor, const char *format, ...)
{
	json_t *last = json_array_get(doctor->checks, json_array_size(doctor->checks) - 1);
	char text[MAX_TEXT];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (json_object_set_new(last, "fix", json_text(text))) {
		json_decref(doctor->checks);
		doctor->checks = NULL;
	}
}

static int run_a_job(struct weft_device *device)
{
	const struct weft_single_desc desc = { sizeof(desc), "Neg", .nr_inputs = 1 };
	const struct weft_type type = { WEFT_INT32, 1, { 1 } };
	struct weft_tensor *input = NULL, *output = NULL;
	const struct weft_arguments arguments = { sizeof(arguments), &input, 1 };
	struct weft_operation *operation = NULL;
	struct weft_queue *queue = NULL;
	const int32_t given = 7;
	void *result = NULL;
	int err = weft_queue_create(device, NULL, &queue);

	err = err ?: weft_tensor_create(device, &type, &given, &input);
	err = err ?: weft_operation_create_single(device, &desc, &operation);
	err = err ?: weft_operation_setup(operation, &type, 1);
	err = err ?: weft_operation_prepare(operation, &arguments);
	err = err ?: weft_operation_run(operation, queue);
	err = err ?: weft_operation_get_output(operation, 0, &output);
	err = err ?: weft_tensor_map(output, &result);
	if (!err && *(int32_t *)result != -given)
		err = fail(-EIO, "a job gave a wrong result");
	weft_tensor_release(output);
	weft_operation_release(operation);
	weft_tensor_release(input);
	weft_queue_release(queue);
	return err;
}

static int try_device(const struct weft_device_options *options, struct weft_device_info *info)
{
	struct weft_device *device = NULL;
	int err = weft_device_open(options, &device);

	*info = (struct weft_device_info){ .size = sizeof(*info) };
	err = err ?: weft_device_get_info(device, info);
	if (!err && strcmp(info->state, "ready") != 0)
		err = fail(-EIO, "the device is %s", info->state);
	err = err ?: run_a_job(device);
	weft_device_release(device);
	return err;
}

static void advise_on_failure(struct doctor *doctor, const struct weft_device_info *info, int err)
{
	if (err == -EPROTO)
		doctor_advise(
			doctor,
			"install one release of libweft, weftd and weft-dkms, then reboot or run: "
			"sudo systemctl stop weftd; sudo rmmod weft; sudo systemctl start weftd");
	else if (err == -ENOMEM || err == -ENOSPC)
		doctor_advise(doctor, "'weft top' shows who holds the memory, and 'weft tenant' "
				      "raises a cgroup's limits");
	else if (!strcmp(info->link, "embedded"))
		doctor_advise(doctor, "install libweft again");
	else
		doctor_advise(
			doctor,
			"where weftd runs, read 'journalctl -u weftd' and run: sudo systemctl "
			"restart weftd. A virtual machine must then be started again");
}

static void check_device(struct doctor *doctor, const char *name)
{
	const struct weft_device_options options = { .size = sizeof(options), .name = name };
	struct weft_device_info info;
	int err = try_device(&options, &info);

	if (!*info.name && (err == -EACCES || err == -EPERM)) {
		doctor_explain_refusal(doctor, name, err);
	} else if (!*info.name && (err == -ENOENT || err == -EINVAL || err == -ENODEV)) {
		doctor_note(doctor, VERDICT_PROBLEM, name, "%s", weft_last_error());
		doctor_advise(doctor, "unset WEFT_DEVICE, or set it to one of 'weft devices'");
	} else if (err) {
		doctor_note(doctor, VERDICT_PROBLEM, name, "%s", weft_last_error());
		advise_on_failure(doctor, &info, err);
	} else {
		doctor_note(doctor, VERDICT_OK, name,
			    "ran a job; %s link, engine %s (%s), %u unit%s", info.link, info.engine,
			    info.target, info.nr_units, info.nr_units == 1 ? "" : "s");
	}
	if (!err && strcmp(info.firmware_version, weft_version()) != 0) {
		doctor_note(doctor, VERDICT_WARNING, "versions",
			    "%s has weftd %s, and libweft is %s", name, info.firmware_version,
			    weft_version());
		doctor_advise(doctor, "if weftd has been upgraded: sudo systemctl restart weftd");
	}
}

static int visit(const char *name, void *context)
{
	struct survey *survey = context;

	if (survey->named && !strcmp(survey->named, name))
		survey->named = NULL;
	survey->nr_nodes += strcmp(name, "embedded") != 0;
	check_device(&survey->doctor, name);
	return 0;
}

static void check_library(struct doctor *doctor)
{
	if (!strcmp(weft_version(), WEFT_VERSION)) {
		doctor_note(doctor, VERDICT_OK, "versions", "weft and libweft are %s",
			    WEFT_VERSION);
		return;
	}
	doctor_note(doctor, VERDICT_WARNING, "versions", "weft is %s, but has loaded libweft %s",
		    WEFT_VERSION, weft_version());
	doctor_advise(doctor, "upgrade both, or remove the stray copy that 'ldd' shows for weft");
}

/* Only where a GPU's driver is loaded, since the others would learn nothing. */
static void check_gpu(struct doctor *doctor)
{
	const struct weft_device_options options = { sizeof(options), "embedded", "hip" };
	struct weft_device_info info;

	if (access("/dev/kfd", F_OK) && access("/dev/nvidiactl", F_OK))
		return;
	if (!try_device(&options, &info)) {
		doctor_note(doctor, VERDICT_OK, "gpu", "ran a job on %s", info.target);
		return;
	}
	doctor_note(doctor, VERDICT_WARNING, "gpu", "%s", weft_last_error());
	doctor_advise(doctor, "to use it, install weft-hip-amd or weft-hip-nvidia and the GPU's "
			      "runtime, and join the group that owns its nodes");
}

static const char *member(const json_t *check, const char *key)
{
	return json_string_value(json_object_get(check, key));
}

static void print_checks(const json_t *checks)
{
	for (size_t i = 0; i < json_array_size(checks); i++) {
		const json_t *check = json_array_get(checks, i);

		print_column(member(check, "status"), 9);
		print_column(member(check, "check"), 10);
		print_text(stdout, member(check, "finding"));
		if (member(check, "fix")) {
			printf("\n%19sFix: ", "");
			print_text(stdout, member(check, "fix"));
		}
		putchar('\n');
	}
}

static void examine(struct survey *survey)
{
	struct doctor *doctor = &survey->doctor;
	unsigned int nr_problems;

	check_library(doctor);
	if (weft_device_list(visit, survey)) {
		doctor_note(doctor, VERDICT_PROBLEM, "nodes", "%s", weft_last_error());
		doctor_advise(doctor, "let everyone list the folder: sudo chmod 755 " ACCEL_NODES);
		return;
	}
	/* A container without sysfs lists no node, and may still have the one that is named. */
	if (survey->named && *survey->named) {
		nr_problems = doctor->nr_problems;
		check_device(doctor, survey->named);
		survey->nr_nodes += doctor->nr_problems == nr_problems;
	}
	if (!survey->nr_nodes)
		doctor_explain_absence(doctor);
	check_gpu(doctor);
}

static int doctor(const struct options *options)
{
	struct survey survey = { .doctor.checks = json_array(), .named = getenv("WEFT_DEVICE") };
	unsigned int count;
	int err = 0;

	examine(&survey);
	count = survey.doctor.nr_problems;
	if (!survey.doctor.checks)
		err = no_memory();
	else if (options->json)
		err = json_print(json_pack("{s:O}", "checks", survey.doctor.checks));
	else
		print_checks(survey.doctor.checks);
	json_decref(survey.doctor.checks);
	if (!err && count)
		err = fail(-EIO, "found %u problem%s", count, count == 1 ? "" : "s");
	return conclude(err);
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "Find what keeps a device from working, and say how to mend it",
	.synopsis = "[--json]",
	.accepts = "j",
	.run = doctor,
};
