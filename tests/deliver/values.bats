#!/usr/bin/env bats
# Values on their way from one database to another.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154,SC2317

load ../lib/helper
load ../lib/database

KINDS='sqlite postgres psqlodbc mariadb'
declare -gA urls=()

# use_all: an empty database of each kind, with one box. The two for PostgreSQL are the same one.
use_all() {
    local each
    for each in $KINDS; do
        use_database "$each"
        urls[$each]=$db
    done
}

# on KIND SQL
on() {
    kind=$1 db=${urls[$1]} sql "$2"
}

# copy KIND TABLE KIND TABLE COLUMN...
copy() {
    local names=${*:5}
    mbox-put -q -t copy --from "${urls[$1]}" --sql "SELECT ${names// /, } FROM $2"
    mbox-send -q copy --to "${urls[$3]}" --sql "INSERT INTO $4 (${names// /, }) VALUES (:${names// /, :})"
}

# rows KIND QUERY
rows() {
    mbox-put -q -t row --from "${urls[$1]}" --sql "$2"
    mbox-sub row --ack --body
}

@test "the usual types go from each database to each other, and back, unchanged" {
    local columns=(id b f d s at flag j) from to
    use_all
    for table in v there back; do
        on sqlite "CREATE TABLE $table (id INT, b BLOB, f REAL, d TEXT, s TEXT, at TEXT, flag INT, j TEXT)"
        on postgres "CREATE TABLE $table (id int8, b bytea, f float8, d numeric(38, 10), s text,
            at timestamp, flag bool, j json)"
        on mariadb "CREATE TABLE $table (id BIGINT, b LONGBLOB, f DOUBLE, d DECIMAL(38, 10), s TEXT,
            at DATETIME(6), flag BOOL, j JSON)"
    done
    jq -nr '"{\"id\":-9223372036854775808,\"b\":{\"$base64\":\"AP9cJwA=\"},\"f\":0.30000000000000004,
        \"d\":1234567890123456789012345678.0123456789,\"s\":\"é😀 \\\\x41\\r\\n\",
        \"at\":\"2024-02-01 03:04:05.678901\",\"flag\":true,\"j\":{\"a\":[1.10,null]}}",
        "{\"id\":0,\"b\":{\"$base64\":\"\"},\"f\":2.2250738585072014e-308,\"d\":-0.5000000000,\"s\":\"\",
        \"at\":\"1000-01-01 00:00:00.000001\",\"flag\":false,\"j\":\"\\\"text\\\"\"}",
        "{\"id\":1,\"b\":null,\"f\":null,\"d\":null,\"s\":null,\"at\":null,\"flag\":null,\"j\":\"null\"}",
        "{\"id\":9007199254740993,\"b\":{\"$base64\":\"\("AAEC" * 9000)\"},\"f\":1.7976931348623157e+308,
        \"d\":0.0000000001,\"s\":\"\("é😀" * 3000)\",\"at\":\"9999-12-31 23:59:59.999999\",\"flag\":true,
        \"j\":\"{\\\"$base64\\\":\\\"AP8=\\\"}\"}"' >given
    for from in sqlite postgres mariadb; do
        mbox-put -q -t copy --split json <given
        mbox-send -q copy --to "${urls[$from]}" --sql 'INSERT INTO v VALUES (:id, :b, :f, :d, :s, :at, :flag, :j)'
    done
    for from in $KINDS; do
        rows "$from" 'SELECT * FROM v ORDER BY id' >"$from.rows"
        assert_equal "$(jq -c '[.b, .f, .s, .at]' "$from.rows")" "$(jq -c '[.b, .f, .s, .at]' given)"
        assert grep -q '"id":-9223372036854775808,.*"d":"\?1234567890123456789012345678.0123456789' "$from.rows"
        for to in $KINDS; do
            echo "from $from to $to"
            copy "$from" v "$to" there "${columns[@]}"
            copy "$to" there "$from" back "${columns[@]}"
            assert_equal "$(rows "$from" 'SELECT * FROM back ORDER BY id')" "$(<"$from.rows")"
            on "$to" 'DELETE FROM there'
            on "$from" 'DELETE FROM back'
        done
    done
}

@test "PostgreSQL's own types come back unchanged, whatever the settings at either end" {
    local columns=(day at zoned span cash small big ratio words grid blobs id bits period doc) driver
    use_all
    on postgres "CREATE TABLE v AS SELECT day::date, at::timestamp, zoned::timestamptz, span::interval,
        cash::money, small::float4, big::float8, ratio::numeric, words::text[], grid::float8[],
        blobs::bytea[], id::uuid, bits::varbit, period::daterange, doc::jsonb FROM (VALUES
        ('2024-02-01', 'infinity', '2024-10-27 00:30:00Z', '-1 day +02:03:04.5', '-1234567.89', '16777216',
            '0.1234567890123456', 'NaN', '{a,\"b c\",NULL,\"NULL\"}', '[0:1]={0.30000000000000004,NaN}',
            '{\"\\\\x00ff\"}', '0192ab34-cd56-ef78-0192-ab34cd56ef78', '101', '[2024-02-01,2024-03-02)', '\"a\"'),
        ('0044-03-15 BC', '2024-02-01 03:04:05.678', '2024-10-27 01:30:00Z', '-1 year -2 days -03:00', '0.05',
            '1e-45', '-Infinity', '1.10', '{}', '{{1},{2}}', NULL, NULL, '', 'empty', 'null'))
        AS given ($(IFS=, && echo "${columns[*]}")); CREATE TABLE back (LIKE v)"
    on sqlite "CREATE TABLE there ($(IFS=, && echo "${columns[*]}"))"
    for driver in postgres psqlodbc; do
        echo "by $driver"
        PGOPTIONS='-cDateStyle=SQL,DMY -cIntervalStyle=sql_standard -cextra_float_digits=-5
            -cbytea_output=escape -cTimeZone=Europe/Berlin' copy "$driver" v sqlite there "${columns[@]}"
        PGOPTIONS='-cDateStyle=Postgres,MDY -cIntervalStyle=iso_8601 -carray_nulls=off -cTimeZone=Asia/Tokyo' \
            copy sqlite there "$driver" back "${columns[@]}"
        assert_equal "$(on postgres 'TABLE back')" "$(on postgres 'TABLE v')"
        assert_equal "$(on sqlite 'SELECT day, cash FROM there LIMIT 1')" '2024-02-01|-1234567.89'
        on postgres 'DELETE FROM back'
        on sqlite 'DELETE FROM there'
    done
}

@test "money is a number, also in a locale where a point groups thousands" {
    localedef -i de_DE -f ISO-8859-15 "$SERVERS/de_DE"
    chmod -R a+rX "$SERVERS/de_DE"
    stop_postgres
    LOCPATH=$SERVERS start_postgres
    check() {
        sql 'CREATE TABLE v (cash money, f float8)'
        # PGOPTIONS would also reach the server of a PostgreSQL box, which lacks this locale.
        sql "ALTER DATABASE postgres SET lc_monetary = 'de_DE'"
        put_lines out '{"n":-1234.56}' '{"n":7.5}'
        send 0 out --to "$db" --sql 'INSERT INTO v VALUES (:n, :n)'
        assert_sql 'SELECT cash::numeric FROM v' -1234.56 7.50
        assert_sql "SELECT cash::text LIKE '-1.234,56%' FROM v" t f
        mbox-put -q -t row --from "$db" --sql 'SELECT * FROM v'
        sql 'ALTER DATABASE postgres RESET lc_monetary'
        assert_equal "$(mbox-sub row --ack --body)" $'{"cash":-1234.56,"f":-1234.56}\n{"cash":7.50,"f":7.5}'
    }
    for_kinds 'postgres psqlodbc' check
}

@test "a database in another encoding gives and takes UTF-8" {
    check() {
        sql "CREATE DATABASE $kind"'_latin ENCODING LATIN1 TEMPLATE template0'
        if [[ $kind == postgres ]]; then
            db+='_latin?client_encoding=LATIN1'
        else
            db+=";Database=${kind}_latin;ConnSettings=SET client_encoding TO LATIN1"
        fi
        put_lines out '{"note":"é"}' '{"note":"😀"}'
        PGCLIENTENCODING=SJIS send 1 out --to "$db" \
            --sql 'CREATE TABLE IF NOT EXISTS v (note text); INSERT INTO v VALUES (:note)'
        assert_outcomes 1:ack 2:nack
        mbox-put -q -t row --from "$db" --sql 'SELECT note, octet_length(note) AS size FROM v'
        assert_equal "$(mbox-sub row --ack --body)" '{"note":"é","size":1}'
    }
    for_kinds 'postgres psqlodbc' check
}

@test "an array, bytes or a number fits the type of its place in PostgreSQL" {
    use_database postgres
    sql "CREATE TYPE mood AS ENUM ('sad', 'so so'); CREATE DOMAIN moods AS mood[]; CREATE DOMAIN raw AS bytea;
        CREATE TABLE v (a text[], b int[], c moods, d raw[], e jsonb[], f jsonb, g text, h uuid, i money[])"
    put_lines out '{"a":["x,y","\"\\",null,"NULL",""],"b":[[1,2],[3,4]],"c":["so so"],"d":[{"$base64":"AP8="}],'\
'"e":["s",[1],{"k":2}],"f":[{"$base64":"AP8="}],"g":{"$base64":"w6k="},"h":{"$base64":"AZKrNM1W73gBkqs0zVbveA=="},"i":[1.5e3]}'
    send 0 out --to "$db" --sql 'INSERT INTO v VALUES (:a, :b, :c, :d, :e, :f, :g, :h, :i)'
    assert_sql 'SELECT to_json(a), b, c, d[1], to_json(e), f, g, h, i[1]::numeric FROM v' \
        '["x,y","\"\\",null,"NULL",""]|{{1,2},{3,4}}|{"so so"}|\x00ff|["s",[1],{"k": 2}]|[{"$base64": "AP8="}]|é|'\
'0192ab34-cd56-ef78-0192-ab34cd56ef78|1500.00'
    put_lines out '{"id":{"$base64":"AAAAAAAAAAE="}}'
    send 1 out --sql 'INSERT INTO t (id) VALUES (:id)'
    assert_stderr 'a value is bytes, but the statement needs another type there'
}

@test "an array fits the type of its place in PostgreSQL by ODBC too" {
    use_database psqlodbc
    sql 'CREATE TABLE v (a text[], b int[], c bytea[], d jsonb, e text)'
    put_lines out '{"a":["x,y","\"\\",null],"b":[[1,2],[3,4]],"c":[{"$base64":"AP8="}],"d":[1],"e":[2]}' \
        '{"a":"{z}","b":[],"c":null,"d":[],"e":[]}'
    send 0 out --to "$db" --sql 'INSERT INTO v VALUES (:a, :b, :c, :d, :e)'
    assert_sql 'SELECT to_json(a), b, c[1], d, e FROM v' \
        '["x,y","\"\\",null]|{{1,2},{3,4}}|\x00ff|[1]|[2]' '["z"]|{}||[]|[]'
    put_lines out '{"ids":[2,3]}'
    send 0 out --sql 'INSERT INTO t (id) SELECT n FROM generate_series(1, 5) n WHERE n = ANY(:ids) RETURNING now()'
    assert_ids 2 3
}

@test "two columns of one name are refused if they differ, since one would be lost" {
    check() {
        run -65 --separate-stderr mbox-put -t row --from "$db" --sql 'SELECT 1 AS id, 2 AS n, 3 AS id'
        assert_stderr 'two columns are named "id"'
        mbox-put -q -t row --from "$db" --sql 'SELECT 1 AS id, 2 AS n, 1 AS id'
        assert_equal "$(mbox-sub row --ack | jq .body.id)" 1
    }
    for_kinds "$KINDS" check
}

@test "MariaDB computes with all of a number's digits" {
    use_database mariadb
    sql 'CREATE TABLE v (n DECIMAL(30,8), note TEXT); INSERT INTO v VALUES (12345678901.12345678, NULL)'
    put_lines out '{"a":0.01,"b":1,"note":"x"}' '{"a":"0.00000002","b":-0.5,"note":"019.90"}'
    send 0 out --to "$db" --sql "UPDATE v SET note = CONCAT('- ?''', :note),
        n = n - /* ? */ :a + COALESCE(:b, 0) * 2"
    assert_sql 'SELECT * FROM v' "12345678902.11345676|- ?'019.90"
}

@test "in MariaDB a number equals only the text that spells it, and is still a number elsewhere" {
    use_database mariadb
    sql "INSERT INTO t VALUES (1, 'ann'), (2, '7 dwarfs'), (3, '7'), (9007199254740993, 'big');
        CREATE TABLE v (id BIGINT, flags BIT(8))"
    put_lines out '{"n":0,"ten":10}' '{"n":false,"ten":10}' '{"n":7,"ten":10}'
    send 0 out --to "$db" --sql 'INSERT INTO v SELECT id, :n FROM t
        WHERE (note = :n OR :n = note OR note IN (:n, :n)) AND :n < :ten LIMIT :ten'
    assert_sql 'SELECT id, flags + 0 FROM v' '3|7'
    put_lines out '{"n":9007199254740992}'
    send 0 out --sql 'DELETE FROM t WHERE id = :n OR id IN (:n, :n)'
    assert_ids 1 2 3 9007199254740993
}

@test "SQLite's values keep their types in a column that has none" {
    use_all
    on sqlite "CREATE TABLE v (x); CREATE TABLE back (x);
        INSERT INTO v VALUES (1), (1.0), (19.99), ('1'), (''), (x''), (x'00'), (9e999), (-9e999), (NULL)"
    copy sqlite v sqlite back x
    assert_equal "$(on sqlite 'SELECT typeof(x), quote(x) FROM back')" "$(on sqlite 'SELECT typeof(x), quote(x) FROM v')"
}

@test "doubles of every size keep their bits" {
    use_all
    node -e 'for (let i = 1; i <= 600; i++) console.log(JSON.stringify({ f: Math.sin(i) * 10 ** (i - 308) }))' >given
    on postgres 'CREATE TABLE v (f float8)'
    mbox-put -q -t copy --split lines <given
    mbox-send -q copy --to "${urls[postgres]}" --sql 'INSERT INTO v VALUES (:f)'
    on sqlite 'CREATE TABLE v (f REAL)'
    on mariadb 'CREATE TABLE v (f DOUBLE)'
    for to in sqlite mariadb; do
        copy postgres v "$to" v f
        assert_equal "$(rows "$to" 'SELECT f FROM v' | jq -c .f)" "$(jq -c .f given)"
    done
}

@test "MariaDB's own types come back unchanged, whatever its mode and character sets" {
    local columns=(id huge small padded bits flag year span zero choice old)
    use_all
    on mariadb "CREATE TABLE v (id INT AUTO_INCREMENT KEY, huge BIGINT UNSIGNED, small FLOAT, padded INT(5) ZEROFILL,
        bits BIT(12), flag BIT, year YEAR, span TIME(3), zero DATE, choice SET('a', 'b'), old TEXT CHARSET latin1);
        INSERT INTO v VALUES (1, 18446744073709551615, 16777215, 42, b'100000000001', 1, 2024, '-838:59:58.500',
            '0000-00-00', 'a,b', 'é\\0'), (2, 0, 0.1, 0, 0, 0, 0, '00:00:00', '2024-02-29', '', '');
        UPDATE v SET id = 0 WHERE id = 1; CREATE TABLE back LIKE v"
    urls[mariadb]+=";CHARSET=latin1;INITSTMT=SET sql_mode = 'EMPTY_STRING_IS_NULL', sql_select_limit = 1"
    run rows mariadb 'SELECT * FROM v'
    assert_line -n 0 '{"id":0,"huge":18446744073709551615,"small":16777215.0,"padded":42,"bits":{"$base64":"CAE="},'\
'"flag":true,"year":2024,"span":"-838:59:58.500","zero":"0000-00-00","choice":"a,b","old":"é\u0000"}'
    copy mariadb v mariadb back "${columns[@]}"
    assert_equal "$(rows mariadb 'SELECT * FROM back')" "$output"
    assert_equal "${#lines[@]}" 2
}

@test "an instant is the same one in MariaDB and PostgreSQL, whatever their time zones" {
    use_all
    urls[mariadb]+=";INITSTMT=SET time_zone = '-03:30'"
    on postgres "CREATE TABLE v AS SELECT at::text AS note, at, at AS again
        FROM (VALUES (timestamptz '2024-02-01 03:04:05.678Z')) AS given (at); CREATE TABLE back (LIKE v)"
    on mariadb 'CREATE TABLE there (note TEXT, at TIMESTAMP(3) NULL, again TIMESTAMP(3) NULL)'
    PGTZ=Asia/Kolkata copy postgres v mariadb there note at again
    assert_equal "$(on mariadb 'SELECT UNIX_TIMESTAMP(at), UNIX_TIMESTAMP(again) FROM there')" '1706756645.678|1706756645.678'
    PGTZ=Asia/Tokyo copy mariadb there postgres back note at again
    assert_equal "$(on postgres 'TABLE back')" "$(on postgres 'TABLE v')"
    mbox-put -q -t row --from "${urls[mariadb]}" --sql 'SELECT at FROM there' --key-from .at \
        --after 'DELETE FROM there WHERE at = :at'
    assert_equal "$(mbox-sub row --ack --body)" '{"at":"2024-01-31 23:34:05.678-03:30"}'
    put_lines copy '{"at":"2024-02-01T03:04:05Z"}'
    send 0 copy --to "${urls[mariadb]}" --sql 'INSERT INTO there (note, at) VALUES (:at, :at)'
    assert_equal "$(on mariadb 'SELECT note, UNIX_TIMESTAMP(at) FROM there')" '2024-02-01T03:04:05Z|1706756645.000'
}

@test "a NUL in a text is kept, or refused by PostgreSQL, and never cuts the text" {
    check() {
        put_lines out '{"note":"a\u0000b"}'
        if [[ $kind == p* ]]; then
            send 1 out --to "$db" --sql 'INSERT INTO t VALUES (1, :note)'
            assert_stderr 'a value has a NUL'
        else
            send 0 out --to "$db" --sql 'INSERT INTO t VALUES (1, :note)'
            assert_sql 'SELECT hex(note) FROM t' 610062
        fi
    }
    for_kinds "$KINDS" check
}
