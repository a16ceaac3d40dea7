" NAME.js.flow is JavaScript's.
autocmd BufNewFile,BufRead *.flow if expand('<afile>') !~# '\.[cm]\?js\.flow$' | setfiletype sagaflow | endif
