#ifndef EXAMPLES_READ_IMAGE_H
#define EXAMPLES_READ_IMAGE_H

#include <isotensor.h>

/* The pixels of a JPEG or PNG file as they are stored, whatever its EXIF orientation. On failure it
 * prints the cause and gives no pixels. */
iso_image read_image(const char *path);
void free_image(iso_image image);

#endif
