command: echo written | tee src/a
write: [src/, single]
checks: test -s src/a
