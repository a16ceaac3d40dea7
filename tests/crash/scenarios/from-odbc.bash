# shellcheck shell=bash
# As from-sqlite, with MariaDB.

mariadb_database
like from-sqlite
