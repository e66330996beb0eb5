# SPDX-License-Identifier: MIT
# make install: the library, its headers and pkg-config file, the plug-ins, weft and weftd.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
# Relative, so that the programs find LIBDIR under any PREFIX or DESTDIR. RPATH= leaves it out.
RPATH ?= $$ORIGIN/$(shell realpath -ms --relative-to='$(BINDIR)' '$(LIBDIR)')
RPATH_FLAGS = -Wl,-rpath,'$(RPATH)'

.PHONY: install
install: all
	$(call say,INSTALL,$(DESTDIR)$(PREFIX))
	install -d '$(DESTDIR)$(BINDIR)' '$(DESTDIR)$(LIBDIR)/pkgconfig' '$(DESTDIR)$(INCLUDEDIR)/weft'
	install -m 644 libuser/include/weft/*.h uapi/*.h '$(DESTDIR)$(INCLUDEDIR)/weft'
	install -m 644 $(O)/$(SONAME) '$(DESTDIR)$(LIBDIR)/libweft.so.$(VERSION)'
	ln -sf libweft.so.$(VERSION) '$(DESTDIR)$(LIBDIR)/$(SONAME)'
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libweft.so'
	printf '%s\n' 'prefix=$(PREFIX)' 'libdir=$(LIBDIR)' 'includedir=$(INCLUDEDIR)' '' \
		'Name: weft' 'Description: Runs operator graphs on Weft accelerator devices' \
		'Version: $(VERSION)' 'Cflags: -I$${includedir}' 'Libs: -L$${libdir} -lweft' | \
		install -m 644 /dev/stdin '$(DESTDIR)$(LIBDIR)/pkgconfig/weft.pc'
	$(if $(HIP_PLUGINS),install -m 644 $(HIP_PLUGINS) '$(DESTDIR)$(LIBDIR)')
# Linked in place, so that "sudo make install" leaves nothing of root's in the build folder.
	$(CC) $(ALL_LDFLAGS) -o '$(DESTDIR)$(BINDIR)/weft' $(CLI_OBJS) -L$(O) -lweft $(CLI_LIBS) \
		$(if $(RPATH),$(RPATH_FLAGS))
	$(CC) $(ALL_LDFLAGS) -o '$(DESTDIR)$(BINDIR)/weftd' $(WEFTD_OBJS) $(WEFTD_LIBS) \
		$(if $(RPATH),$(RPATH_FLAGS))
	chmod 755 '$(DESTDIR)$(BINDIR)/weft' '$(DESTDIR)$(BINDIR)/weftd'
# Other programs find a new library through the loader's cache.
	$(if $(DESTDIR),,[ ! -w /etc/ld.so.cache ] || /sbin/ldconfig)
