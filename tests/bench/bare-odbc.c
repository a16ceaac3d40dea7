/*
 * usage: bare-odbc DSN TABLE insert COUNT | bare-odbc DSN TABLE take FILE
 *
 * The plainest ODBC client that is as durable as sagabox, and commits as seldom. It inserts rows,
 * or moves them to a file which it syncs before it deletes them. It keeps no keys, so after a crash
 * it would repeat some.
 */
#include <sql.h>
#include <sqlext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BATCH = 1024, PAYLOAD = 170 };

static SQLHDBC connection;
static SQLBIGINT id;
static char payload[PAYLOAD + 1];

static void require(int ok, const char *what)
{
    if (ok)
        return;
    fprintf(stderr, "bare-odbc: %s has failed\n", what);
    exit(1);
}

#define CHECK(call) require(SQL_SUCCEEDED(call), #call)

static SQLHSTMT prepare(const char *before, const char *table, const char *after)
{
    SQLHSTMT statement;
    char text[200];

    snprintf(text, sizeof text, "%s %s %s", before, table, after);
    CHECK(SQLAllocHandle(SQL_HANDLE_STMT, connection, &statement));
    CHECK(SQLPrepare(statement, (SQLCHAR *)text, SQL_NTS));
    if (strchr(after, '?'))
        CHECK(SQLBindParameter(statement, 1, SQL_PARAM_INPUT, SQL_C_SBIGINT, SQL_BIGINT, 0, 0, &id,
                               0, NULL));
    return statement;
}

static void insert(const char *table, long count)
{
    SQLHSTMT statement = prepare("INSERT INTO", table, "VALUES (?, ?)");

    memset(payload, '0', PAYLOAD);
    CHECK(SQLBindParameter(statement, 2, SQL_PARAM_INPUT, SQL_C_CHAR, SQL_VARCHAR, PAYLOAD, 0,
                           payload, sizeof payload, NULL));
    for (id = 1; id <= count; id++) {
        CHECK(SQLExecute(statement));
        if (id % BATCH == 0 || id == count)
            CHECK(SQLEndTran(SQL_HANDLE_DBC, connection, SQL_COMMIT));
    }
}

static void take(const char *table, const char *path)
{
    SQLHSTMT query = prepare("SELECT * FROM", table, "");
    SQLHSTMT removal = prepare("DELETE FROM", table, "WHERE id = ?");
    FILE *file = fopen(path, "w");
    SQLBIGINT ids[BATCH];

    require(file != NULL, path);
    CHECK(SQLExecute(query));
    CHECK(SQLBindCol(query, 1, SQL_C_SBIGINT, &id, 0, NULL));
    CHECK(SQLBindCol(query, 2, SQL_C_CHAR, payload, sizeof payload, NULL));
    for (size_t count = BATCH; count == BATCH;) {
        for (count = 0; count < BATCH && SQL_SUCCEEDED(SQLFetch(query)); ids[count++] = id)
            fprintf(file, "%ld %s\n", (long)id, payload);
        require(fflush(file) == 0 && fdatasync(fileno(file)) == 0, path);
        for (size_t i = 0; i < count; i++) {
            id = ids[i];
            CHECK(SQLExecute(removal));
        }
        CHECK(SQLEndTran(SQL_HANDLE_DBC, connection, SQL_COMMIT));
    }
    fclose(file);
}

int main(int argc, char **argv)
{
    SQLHENV environment;

    if (argc != 5)
        return 64;
    CHECK(SQLAllocHandle(SQL_HANDLE_ENV, NULL, &environment));
    CHECK(SQLSetEnvAttr(environment, SQL_ATTR_ODBC_VERSION, (SQLPOINTER)SQL_OV_ODBC3, 0));
    CHECK(SQLAllocHandle(SQL_HANDLE_DBC, environment, &connection));
    CHECK(SQLConnect(connection, (SQLCHAR *)argv[1], SQL_NTS, NULL, 0, NULL, 0));
    CHECK(SQLSetConnectAttr(connection, SQL_ATTR_AUTOCOMMIT, (SQLPOINTER)SQL_AUTOCOMMIT_OFF, 0));
    if (strcmp(argv[3], "insert") == 0)
        insert(argv[2], strtol(argv[4], NULL, 10));
    else
        take(argv[2], argv[4]);
    return 0;
}
