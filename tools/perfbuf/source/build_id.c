// SPDX-License-Identifier: GPL-2.0
#include <elf.h>

#include "source/build_id.h"

struct build_id build_id_in_notes(const void *notes, size_t size, size_t alignment)
{
	__u64 unit = alignment == 8 ? 8 : 4;
	struct build_id id = {};
	Elf64_Nhdr note;

	for (__u64 at = 0; at + sizeof(note) <= size && !id.size;) {
		__u64 name = at + sizeof(note), contents;

		memcpy(&note, notes + at, sizeof(note));
		contents = roundup(name + note.n_namesz, unit);
		at = roundup(contents + note.n_descsz, unit);
		if (contents + note.n_descsz > size || note.n_type != NT_GNU_BUILD_ID ||
		    note.n_namesz != sizeof(ELF_NOTE_GNU) ||
		    memcmp(notes + name, ELF_NOTE_GNU, note.n_namesz))
			continue;
		id.size = MIN(note.n_descsz, sizeof(id.bytes));
		memcpy(id.bytes, notes + contents, id.size);
	}
	return id;
}

struct build_id_text build_id_text(const struct build_id *id)
{
	struct build_id_text hex = { "none" };

	for (size_t i = 0; i < id->size; i++)
		sprintf(hex.text + 2 * i, "%02x", id->bytes[i]);
	return hex;
}
