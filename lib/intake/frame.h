/*
 * What the helper program `unpack` writes: frames, each a header and then `size` bytes. It reads
 * the archive from its stdin, which is a regular file. Its last frame is one that ends the stream.
 */
#pragma once

#include <stdint.h>

enum frame_kind {
    FRAME_MEMBER,  /* a file's name; empty for the one file that was only compressed */
    FRAME_DATA,    /* more of that file */
    FRAME_SPECIAL, /* the name of a link or device, which has no bytes of its own */
    FRAME_FOLDER,  /* the name of a folder */
    FRAME_CHECKED, /* the member is over, so later damage is not its own */
    /* These end the stream. */
    FRAME_END,      /* all of it was sound */
    FRAME_DOCUMENT, /* it is an xlsx or the like, and passes as it is; no frame comes before */
    FRAME_DAMAGE,   /* what is wrong with the archive */
    FRAME_FAILURE,  /* what went wrong, through no fault of the archive */
};

struct frame {
    uint32_t kind;
    uint32_t size;
};
