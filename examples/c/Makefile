# Uses an installed Alfven if pkg-config knows one, and otherwise builds this checkout's into ./alfven.
ifneq ($(shell pkg-config --exists alfven && echo found),found)
export PKG_CONFIG_PATH := $(CURDIR)/alfven/lib/pkgconfig
library := library
endif

CFLAGS ?= -O2 -Wall -Wextra

.PHONY: run library clean

run: heat
	./heat

heat: heat.c | $(library)
	$(CC) $(CFLAGS) -o $@ $< $$(pkg-config --cflags --libs alfven) -lm

library:
	$(MAKE) -C ../../c install PREFIX="$(CURDIR)/alfven"

clean:
	rm -rf heat alfven
