#include "onnx/attributes.h"

#include <string.h>

#define ATTRIBUTE_INFO(id, text, ...) [id] = {.name = (text), __VA_ARGS__},
static const attribute_info infos[] = {ONNX_ATTRIBUTES(ATTRIBUTE_INFO)};

const attribute_info *iso_onnx_attribute_info(attribute_id id) { return &infos[id]; }

const char *iso_onnx_word(const attribute_info *info, int64_t index, size_t *length) {
    for (const char *word = info->words;; word += *length + 1) {
        *length = strcspn(word, " ");
        if (index-- == 0) return word;
        if (!word[*length]) return NULL;
    }
}

int iso_onnx_word_index(const attribute_info *info, const char *text) {
    if (info->may_be_blank && !text[0]) return 0;
    size_t length = 0;
    const char *word = NULL;
    for (int index = 0; (word = iso_onnx_word(info, index, &length)); index++)
        if (strlen(text) == length && memcmp(word, text, length) == 0) return index;
    return -1;
}
