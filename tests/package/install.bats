#!/usr/bin/env bats
# make install, uninstall and dist, and what they install. `make installcheck` tries the package.

load ../lib/helper

# make_here TARGET VARIABLE=VALUE...: with the tools as they have been built.
make_here() {
    MAKEFLAGS='' make -s -C "$ROOT" -o all BUILD="$BUILD" "$@"
}

@test "what is staged in DESTDIR runs from there, and uninstall removes just that" {
    local stage="$PWD/a stage" prefix="$PWD/a stage/opt/box" name
    mkdir -p "$prefix/bin"
    touch "$prefix/bin/other"
    (umask 077 && make_here install DESTDIR="$stage" PREFIX=/opt/box)
    assert_equal "$(find "$stage" ! -perm -444)" ''
    assert_equal "$(ls "$prefix/libexec/sagabox")" "$(ls "$BUILD/libexec/sagabox")"
    assert_equal "$(basename -a "$prefix"/share/man/*/* | sort)" "$(ls "$ROOT/man")"
    diff -r "$ROOT/share/examples" "$prefix/share/sagabox/examples"
    for name in sagabox/{bats/sagabox.bash,cron/crontab,schemas/{flow.ebnf,envelope.schema.json}} \
        bash-completion/completions/scope-run zsh/site-functions/_sagabox \
        vim/vimfiles/{syntax,ftdetect}/sagaflow.vim; do
        assert [ -f "$prefix/share/$name" ]
    done
    grep -q '^ExecStart="/opt/box/bin/mbox-send" ' "$prefix/share/systemd/user/sagabox-send.service"

    run -0 env -i PATH="$prefix/bin:/usr/bin:/bin" "$prefix/share/sagabox/examples/orders/demo"
    assert_output --partial 'REFUND 84.00, RELEASE'

    make_here uninstall DESTDIR="$stage" PREFIX=/opt/box
    assert_equal "$(find "$stage" ! -type d -o -name sagabox)" "$prefix/bin/other"
}

@test "the tarball has the last commit, under the tools' version" {
    git -C "$ROOT" ls-files --error-unmatch Makefile || skip 'not a checkout'
    local name
    name=sagabox-$(mbox-put --version | cut -d ' ' -f 3)
    make_here dist BUILD="$PWD"
    tar -xzOf "$name.tar.gz" "$name/Makefile" | cmp - <(git -C "$ROOT" show HEAD:Makefile)
}

@test "Vim knows a flow, and colours a statement's word only where it is one" {
    command -v vim || skip 'no vim'
    cat >a.flow <<'END'
flow a # comment
run --retry 3 echo end $m.id 'text'
undo send {wait: 2d, n: length(.x)} to b
END
    cp a.flow a.js.flow
    cat >look.vim <<'END'
for line in range(1, line('$'))
  let groups = map(range(1, col([line, '$']) - 1), 'synIDattr(synID(line, v:val, 1), "name")[8:]')
  call writefile([&filetype . ': ' . join(uniq(filter(groups, 'v:val != ""')))], 'groups', 'a')
endfor
END
    for file in a.flow a.js.flow; do
        vim -Nes -u NONE -i NONE --cmd "set rtp^=$ROOT/share/vim | syntax on" "$file" \
            -S look.vim -c q
    done
    assert_file groups 'sagaflow: Declaration Comment' \
        'sagaflow: Statement Option Number Variable String' \
        'sagaflow: Recovery Statement Number Function Field Clause' ': ' ': ' ': '
}
