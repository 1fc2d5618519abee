#include "base/build_id.h"

#include <link.h>
#include <stdbool.h>

#include "base/integers.h"

enum { NOTE_ALIGNMENT = 4 };

static Bytes find_among_notes(const uint8_t *notes, size_t size) {
  for (const uint8_t *end = notes + size; notes < end;) {
    const Elf64_Nhdr *note = (const Elf64_Nhdr *)notes;
    const uint8_t *contents = notes + sizeof *note + round_up(note->n_namesz, NOTE_ALIGNMENT);
    if (note->n_type == NT_GNU_BUILD_ID) {
      return (Bytes){contents, note->n_descsz};
    }
    notes = contents + round_up(note->n_descsz, NOTE_ALIGNMENT);
  }
  return (Bytes){0};
}

// Returns whether this is the object that holds this code.
static int search_object(struct dl_phdr_info *object, size_t size, void *out_id) {
  (void)size;
  bool is_own = false;
  Bytes id = {0};
  for (const Elf64_Phdr *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
    uintptr_t start = object->dlpi_addr + part->p_vaddr;
    is_own |= part->p_type == PT_LOAD && (uintptr_t)search_object - start < part->p_memsz;
    if (part->p_type == PT_NOTE && !id.size) {
      id = find_among_notes((const uint8_t *)start, part->p_memsz);
    }
  }
  if (is_own) {
    *(Bytes *)out_id = id;
  }
  return is_own;
}

Bytes build_id(void) {
  Bytes id = {0};
  dl_iterate_phdr(search_object, &id);
  return id;
}
