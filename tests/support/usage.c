#include "tests/support/usage.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int count_entries(const char *path) {
  DIR *folder = opendir(path);
  int count = 0;
  for (const struct dirent *entry; folder && (entry = readdir(folder));) {
    count += entry->d_name[0] != '.';
  }
  if (folder) {
    closedir(folder);
  }
  return count;
}

static int count_mappings(void) {
  FILE *file = fopen("/proc/self/maps", "re");
  int count = 0;
  for (int character; (character = getc_unlocked(file)) != EOF;) {
    count += character == '\n';
  }
  fclose(file);
  return count;
}

static int64_t resident_bytes(void) {
  char line[128] = "";
  FILE *file = fopen("/proc/self/statm", "re");
  char *next = fgets(line, sizeof line, file);
  fclose(file);
  strtoll(next, &next, 10);
  return strtoll(next, NULL, 10) * sysconf(_SC_PAGESIZE);
}

Usage usage_now(void) {
  return (Usage){count_entries("/proc/self/task"), count_entries("/proc/self/fd"), count_mappings(),
                 resident_bytes()};
}

bool threads_fall_to(int count) {
  for (int attempt = 0; attempt < 10000; attempt++) {
    if (count_entries("/proc/self/task") <= count) {
      return true;
    }
    usleep(500);
  }
  return false;
}

bool is_in_full(void) {
  return getenv("TROUPE_TEST_IN_FULL");
}
