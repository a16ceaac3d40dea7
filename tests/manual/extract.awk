# usage: awk -v out=FOLDER -v tools='a|b' -f extract.awk PAGE...
# Writes each example of the pages as FOLDER/PAGE:LINE.KIND. manual.bats says what an example is.

function unescape(line) {
    gsub(/\\&/, "", line); gsub(/\\-/, "-", line); gsub(/\\\(aq/, "'", line)
    gsub(/\\\(dq/, "\"", line); gsub(/\\\(ti/, "~", line); gsub(/\\\(ha/, "^", line)
    gsub(/\\\(ga/, "`", line); gsub(/\\\(ba/, "|", line); gsub(/\\e|\\\(rs/, "\\", line)
    return line
}

function begin(is_shell) {
    inside = 1; start = FNR; text = ""; prompted = 0; shell = is_shell
}

# Where there are prompts, the other lines are output. Of a crontab's line, the command counts.
function add(line) {
    if (sub(/^\$ /, "", line))
        prompted = shell = 1
    else if (prompted && text !~ /[\\|]\n$/)
        return
    if (sub(/^[0-9*][^ ]* +[0-9*][^ ]* +[0-9*][^ ]* +[0-9*][^ ]* +[0-9*][^ ]* +/, "", line))
        gsub(/\\%/, "%", line)
    if (line ~ "(^ *|[|(;&] *)(" tools "|make)( |$)")
        shell = 1
    text = text line "\n"
}

function finish(    kind, page, file) {
    kind = text ~ /^(#[^\n]*\n)*flow / ? "flow" : text ~ /(^|\n)@test / ? "bats" : \
           text ~ /^#!/ ? "script" : shell && text !~ /^[{[]/ ? "sh" : ""
    if (note == "begins")
        kind = "sh"
    if (note == "continues") {
        printf "%s", text >>previous; close(previous)
    } else if (kind != "" && note != "output") {
        page = FILENAME; sub(/.*\//, "", page)
        previous = file = out "/" page ":" start "." kind
        printf "%s", text >file; close(file)
        if (sub(/^status /, "", note)) { print note >(file "-status"); close(file "-status") }
    }
    inside = 0; note = ""
}

FNR == 1 { roff = FILENAME !~ /\.md$/; section = "" }
inside && $0 ~ (roff ? "^\\.Ed" : "^```") { finish(); next }
inside { add(roff ? unescape($0) : $0); next }
sub(/^(\.\\"|<!--) example: /, "") { sub(/ -->/, ""); note = $0 }
/^\.Sh / { section = $2 }
/^\.Bd -literal/ { begin(section == "EXAMPLES") }
/^```/ { begin($0 == "```sh") }
sub(/^\.Dl /, "") { begin(section == "EXAMPLES"); add(unescape($0)); finish() }
