#!/bin/sh
# Prints a dump of the database $1. This stands in for: exec pg_dump "$1"
: "${PGPASSWORD:?a password is needed}"
exec cat "databases/$1.sql"
