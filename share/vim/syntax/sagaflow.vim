" Vim syntax for flows: see sagabox-flow(5).
if exists('b:current_syntax')
  finish
endif

syntax iskeyword @,48-57,_,-,192-255
syntax sync minlines=100

" Most words are special only at the start of a statement: a command may have `end` as an argument.
let s:first = '/\%(\%(\\\n\)\@2<!\_^\s*\%(\%(undo\|on\)\s\+\)\?\)\@<=\%('
execute 'syntax match sagaflowDeclaration ' . s:first . 'flow\|port\|worker\|database\)\>/'
execute 'syntax match sagaflowBlock ' . s:first
      \ . 'scope\|if\|elif\|else\|while\|for\|parallel\|branch\|listen\|on\|end\)\>/'
execute 'syntax match sagaflowRecovery ' . s:first
      \ . 'undo\|catch\|compensation\|compensate\|hold\|throw\|suspend\|terminate\)\>/'
execute 'syntax match sagaflowStatement ' . s:first
      \ . 'receive\|set\|run\|shell\|send\|ask\|publish\|reply\|sql\|delay\|call\|start\|return\|log\)\>/'
unlet s:first

syntax match sagaflowClause /\s\@1<=\%(to\|acked\|with\|by\|where\|until\)\%(\s\|$\)\@=/
syntax match sagaflowKind /\s\@1<=\%(atomic\|long-running\)\%(\s\|$\)\@=/
syntax match sagaflowOperator /[ \t(]\@1<=\%(and\|or\|not\|in\)[ \t(]\@=/
syntax match sagaflowOption /\s\@1<=--\?\a[[:alnum:]-]*/
syntax match sagaflowConstant /[./]\@1<!\<\%(true\|false\|null\)\>/
syntax match sagaflowNumber /\<-\?\%(\d\+\%(\.\d\+\)\?\%([eE][-+]\?\d\+\|ms\|[smhd]\)\?\)\+\>/
syntax match sagaflowFunction /\<\h\w*\ze(/
syntax match sagaflowVariable /\$\h\w*\%([.@]\w\+\)*/
syntax match sagaflowField /[[:space:]({[,]\@1<=\%([.@]\h\w*\)\+/
syntax match sagaflowEscape /\\\%(.\|$\)/
syntax region sagaflowExpansion matchgroup=sagaflowVariable start=/\${/ end=/}/ contains=TOP
syntax region sagaflowBraces start=/{/ end=/}/ transparent contains=TOP
syntax region sagaflowString start=/'/ end=/'/
syntax region sagaflowString start=/"/ end=/"/
      \ contains=sagaflowEscape,sagaflowVariable,sagaflowExpansion
syntax match sagaflowComment /\S\@1<!#.*/ contains=@Spell

highlight default link sagaflowDeclaration PreProc
highlight default link sagaflowBlock Conditional
highlight default link sagaflowRecovery Exception
highlight default link sagaflowStatement Statement
highlight default link sagaflowClause Keyword
highlight default link sagaflowKind Type
highlight default link sagaflowOperator Operator
highlight default link sagaflowOption Special
highlight default link sagaflowConstant Constant
highlight default link sagaflowNumber Number
highlight default link sagaflowFunction Function
highlight default link sagaflowVariable Identifier
highlight default link sagaflowField Identifier
highlight default link sagaflowEscape SpecialChar
highlight default link sagaflowString String
highlight default link sagaflowComment Comment

let b:current_syntax = 'sagaflow'
