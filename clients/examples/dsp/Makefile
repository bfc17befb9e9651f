# make run: a C program calls the skel.  make test: pytest does.
.PHONY: all run test

all: libqadd_skel.so app

run: all
	htpsim run -- ./app

test: libqadd_skel.so
	pytest test_qadd.py

qadd.h qadd_stub.c qadd_skel.c &: qadd.idl
	htpsim idl qadd.idl

libqadd_skel.so: qadd.c qadd_skel.c qadd.h dma.h
	htpsim cc -mv73 -mhvx -g -O2 -Wall -shared -fPIC qadd.c qadd_skel.c -o $@

app: app.c qadd_stub.c qadd.h
	$(CC) -g -Wall app.c qadd_stub.c $$(htpsim flags) -o $@
