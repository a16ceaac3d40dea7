#include "base/sha256.h"

#include "base/memory.h"

#include <endian.h>
#include <sha2.h>

/* The C library already knows what the processor has, and asking the processor again is slow. */
#if defined __x86_64__ && __has_include(<sys/platform/x86.h>)
#define HAS_X86_FEATURES
#include <immintrin.h>
#include <sys/platform/x86.h>

static const uint32_t round_constants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

/* The instructions keep the state's words as ABEF and CDGH, and take the message four at a time. */
__attribute__((target("sha,sse4.1"))) static void compress_x86(uint32_t state[8],
                                                               const uint8_t *block)
{
    const __m128i big_endian = _mm_set_epi8(12, 13, 14, 15, 8, 9, 10, 11, 4, 5, 6, 7, 0, 1, 2, 3);
    const __m128i cdab = _mm_shuffle_epi32(_mm_loadu_si128((const void *)state), 0xB1);
    const __m128i efgh = _mm_shuffle_epi32(_mm_loadu_si128((const void *)(state + 4)), 0x1B);
    const __m128i first_abef = _mm_alignr_epi8(cdab, efgh, 8);
    const __m128i first_cdgh = _mm_blend_epi16(efgh, cdab, 0xF0);
    __m128i abef = first_abef, cdgh = first_cdgh, words[4];

#pragma GCC unroll 16
    for (size_t i = 0; i < 16; i++) {
        __m128i *next = &words[i % 4];
        if (i < 4) {
            *next = _mm_shuffle_epi8(_mm_loadu_si128((const void *)(block + 16 * i)), big_endian);
        } else {
            __m128i last = words[(i + 3) % 4];
            *next = _mm_sha256msg1_epu32(*next, words[(i + 1) % 4]);
            *next = _mm_add_epi32(*next, _mm_alignr_epi8(last, words[(i + 2) % 4], 4));
            *next = _mm_sha256msg2_epu32(*next, last);
        }
        __m128i sums =
            _mm_add_epi32(*next, _mm_loadu_si128((const void *)(round_constants + 4 * i)));
        cdgh = _mm_sha256rnds2_epu32(cdgh, abef, sums);
        abef = _mm_sha256rnds2_epu32(abef, cdgh, _mm_shuffle_epi32(sums, 0x0E));
    }
    const __m128i feba = _mm_shuffle_epi32(_mm_add_epi32(abef, first_abef), 0x1B);
    const __m128i dchg = _mm_shuffle_epi32(_mm_add_epi32(cdgh, first_cdgh), 0xB1);
    _mm_storeu_si128((void *)state, _mm_blend_epi16(feba, dchg, 0xF0));
    _mm_storeu_si128((void *)(state + 4), _mm_alignr_epi8(dchg, feba, 8));
}
#endif

static void compress(uint32_t state[8], const uint8_t *block)
{
#ifdef HAS_X86_FEATURES
    if (CPU_FEATURE_ACTIVE(SHA) && CPU_FEATURE_ACTIVE(SSE4_1)) {
        compress_x86(state, block);
        return;
    }
#endif
    SHA256Transform(state, block);
}

void sha256_begin(struct sha256 *hash)
{
    *hash = (struct sha256){.state = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f,
                                      0x9b05688c, 0x1f83d9ab, 0x5be0cd19}};
}

void sha256_add(struct sha256 *hash, struct span bytes)
{
    while (bytes.size > 0) {
        size_t held = hash->size % SHA256_BLOCK, size = MIN(bytes.size, SHA256_BLOCK - held);
        const uint8_t *block = (const uint8_t *)bytes.data;
        if (size < SHA256_BLOCK) {
            memcpy(hash->rest + held, bytes.data, size);
            block = hash->rest;
        }
        if (held + size == SHA256_BLOCK)
            compress(hash->state, block);
        hash->size += size;
        bytes = span_after(bytes, size);
    }
}

void sha256_end(struct sha256 *hash, char digest[SHA256_SIZE])
{
    static const char padding[SHA256_BLOCK] = "\x80";
    uint64_t bits = htobe64(hash->size * 8);

    sha256_add(hash,
               (struct span){padding, SHA256_BLOCK - (hash->size + sizeof bits) % SHA256_BLOCK});
    sha256_add(hash, (struct span){(const char *)&bits, sizeof bits});
    for (size_t i = 0; i < COUNT_OF(hash->state); i++)
        hash->state[i] = htobe32(hash->state[i]);
    memcpy(digest, hash->state, SHA256_SIZE);
}

void sha256_of(struct span bytes, char digest[SHA256_SIZE])
{
    struct sha256 hash;

    sha256_begin(&hash);
    sha256_add(&hash, bytes);
    sha256_end(&hash, digest);
}
