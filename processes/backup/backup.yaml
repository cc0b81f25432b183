# liteproc run backup --var database=shop --key '{{ database }}-{{ $today }}' --quiet
key: backup
name: Nightly backup
description: Dumps a database, compresses the dump, copies it and verifies the copy.
inputSchema:
  required: [database]
  properties:
    database: {type: string, pattern: '^\w+$'}
    destination: {type: string, description: "A folder. Default: archive, beside this file."}
secrets:
  DB_PASSWORD: {file: db.password}
overlap: {key: "{{ database }}", policy: skip}
onFailure:
  # Replace the file with mail, or with an http call to your pager.
  shell: echo "The backup of $DATABASE failed. liteproc resume $LITEPROC_RUN_ID - $CAUSE" >> alerts.log
  env: {DATABASE: "{{ database }}", CAUSE: "{{ $error.message }}"}
serviceTasks:
  - name: prepare
    set:
      file: "{{ database }}-{{ $today }}.sql"
      destination: "{{ inboundVariables.destination ?: 'archive' }}"

  - name: dump
    shell: mkdir -p spool; sh dump.sh "$DATABASE" > "spool/$FILE"
    env: {DATABASE: "{{ database }}", FILE: "{{ file }}", PGPASSWORD: "{{ $secrets.DB_PASSWORD }}"}
    timeout: 2h

  # After a crash a task may run again, so each leaves its input in place until the end.
  - name: compress
    shell: gzip < "spool/$FILE" > "spool/$FILE.gz"
    env: {FILE: "{{ file }}"}

  - name: copy
    shell: mkdir -p -- "$DESTINATION"; cp -- "spool/$FILE.gz" "$DESTINATION/"
    env: {FILE: "{{ file }}", DESTINATION: "{{ destination }}"}
    timeout: 1h

  - name: verify
    shell: gzip -d < "$DESTINATION/$FILE.gz" | cmp - "spool/$FILE"
    env: {FILE: "{{ file }}", DESTINATION: "{{ destination }}"}

  - name: clean
    command: [rm, -f, "spool/{{ file }}", "spool/{{ file }}.gz"]
