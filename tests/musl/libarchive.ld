/* The shared libarchive needs libxml2, and through it libstdc++, which does not run on musl. */
INPUT(-l:libarchive.a -l:libacl.so.1 -l:libbz2.so.1.0 -l:liblz4.so.1 -l:liblzma.so.5
      -l:libnettle.so.8 -l:libz.so.1 -l:libzstd.so.1)
