#include "read_image.h"

#include <stdio.h>

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_FAILURE_USERMSG
#include <stb/stb_image.h>

iso_image read_image(const char *path) {
    iso_image image = {.channels = 3};
    image.pixels = stbi_load(path, &image.width, &image.height, NULL, image.channels);
    if (!image.pixels) fprintf(stderr, "%s: %s\n", path, stbi_failure_reason());
    return image;
}

void free_image(iso_image image) { stbi_image_free((void *)image.pixels); }
