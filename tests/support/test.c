#include "tests/support/test.h"

#include <CUnit/Basic.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TESTS = 1024 };

static struct {
  const char *name;
  void (*function)(void);
} tests[MOST_TESTS];
static int test_count;

void test_register(const char *name, void (*function)(void)) {
  tests[test_count].name = name;
  tests[test_count].function = function;
  test_count++;
}

bool test_succeeded(Status status) {
  bool succeeded = !status;
  if (!succeeded) {
    printf("\nunexpected error: %s\n", status_message(status));
  }
  status_free(status);
  return succeeded;
}

bool test_failed_with(Status status, const char *words) {
  bool matches = status && strstr(status_message(status), words);
  if (!matches) {
    printf("\nexpected an error with \"%s\", got: %s\n", words, status ? status_message(status) : "success");
  }
  status_free(status);
  return matches;
}

void test_skip(const char *need) {
  CU_pTest test = CU_get_current_test();
  printf("\nskipped %s: needs %s\n", test->pName, need);
  longjmp(*test->pJumpBuf, 1);
}

const char *test_folder(void) {
  const char *folder = getenv("TEST_TMPDIR");
  return folder ? folder : P_tmpdir;
}

static bool is_selected(const char *name, int argument_count, char **arguments) {
  for (int position = 1; position < argument_count; position++) {
    if (strstr(name, arguments[position])) {
      return true;
    }
  }
  return argument_count == 1;
}

int main(int argument_count, char **arguments) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  CU_initialize_registry();
  CU_pSuite suite = CU_add_suite(basename(arguments[0]), NULL, NULL);
  for (int position = 0; position < test_count; position++) {
    if (is_selected(tests[position].name, argument_count, arguments)) {
      CU_add_test(suite, tests[position].name, tests[position].function);
    }
  }
  CU_basic_run_tests();
  bool failed = CU_get_number_of_failures() != 0 || CU_get_number_of_tests_run() == 0;
  CU_cleanup_registry();
  return failed;
}
