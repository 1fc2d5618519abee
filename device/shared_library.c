#include "device/shared_library.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { MODE = RTLD_NOW | RTLD_LOCAL };

void *shared_library_open(const char *file_name) {
  void *handle = dlopen(file_name, MODE | RTLD_NOLOAD);
  const char *folders = secure_getenv("TROUPE_LIBRARY_PATH");
  while (!handle && folders && *folders) {
    int length = (int)strcspn(folders, ":");
    Text path = {0};
    text_append(&path, "%.*s/%s", length, folders, file_name);
    handle = dlopen(text_string(&path), MODE);
    text_free(&path);
    folders += length + (folders[length] == ':');
  }
  return handle ? handle : dlopen(file_name, MODE);
}

static void *find_function(void *handle, const char *prefix, const char *name) {
  Text symbol = {0};
  text_append(&symbol, "%s%s", prefix, name);
  void *function = dlsym(handle, text_string(&symbol));
  text_free(&symbol);
  return function;
}

static Status fill_table(const SharedLibrary *library) {
  void *handle = library->wheel_file_name ? shared_library_open(library->wheel_file_name) : NULL;
  const char *prefix = handle ? library->wheel_prefix : "";
  handle = handle ? handle : shared_library_open(library->file_name);
  if (!handle) {
    return status_error(STATUS_UNAVAILABLE, "cannot load %s (TROUPE_LIBRARY_PATH can name its folder)",
                        dlerror());
  }
  for (size_t position = 0; library->symbols[position]; position++) {
    void *function = find_function(handle, prefix, library->symbols[position]);
    if (!function) {
      return status_error(STATUS_UNAVAILABLE, "%s is too old: it has no %s", library->file_name,
                          library->symbols[position]);
    }
    memcpy((char *)library->table + position * sizeof function, (void *)&function, sizeof function);
  }
  return NULL;
}

Status shared_library_load(SharedLibrary *library) {
  pthread_mutex_lock(&library->lock);
  Status status = library->is_loaded ? NULL : fill_table(library);
  library->is_loaded = !status;
  pthread_mutex_unlock(&library->lock);
  return status;
}
