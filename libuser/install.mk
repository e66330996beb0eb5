# SPDX-License-Identifier: MIT
# make install: the library, its headers and pkg-config file, the plug-ins, weft and weftd with
# their manuals. The other goals here install what only a package needs.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
PYTHONDIR ?= $(PREFIX)/lib/python3/dist-packages
# Relative, so that the programs find LIBDIR under any PREFIX or DESTDIR. RPATH= leaves it out.
RPATH ?= $$ORIGIN/$(shell realpath -ms --relative-to='$(BINDIR)' '$(LIBDIR)')
RPATH_FLAGS = -Wl,-rpath,'$(RPATH)'

.PHONY: install install-python install-dkms deb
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
	install -D -m 644 -t '$(DESTDIR)$(MANDIR)/man1' docs/man/weft.1
	install -D -m 644 -t '$(DESTDIR)$(MANDIR)/man8' docs/man/weftd.8
	$(if $(HIP_PLUGINS),install -m 644 $(HIP_PLUGINS) '$(DESTDIR)$(LIBDIR)')
# Linked in place, so that "sudo make install" leaves nothing of root's in the build folder.
	$(CC) $(ALL_LDFLAGS) -o '$(DESTDIR)$(BINDIR)/weft' $(CLI_OBJS) -L$(O) -lweft $(CLI_LIBS) \
		$(if $(RPATH),$(RPATH_FLAGS))
	$(CC) $(ALL_LDFLAGS) -o '$(DESTDIR)$(BINDIR)/weftd' $(WEFTD_OBJS) $(WEFTD_LIBS) \
		$(if $(RPATH),$(RPATH_FLAGS))
	chmod 755 '$(DESTDIR)$(BINDIR)/weft' '$(DESTDIR)$(BINDIR)/weftd'
# Other programs find a new library through the loader's cache.
	$(if $(DESTDIR),,[ ! -w /etc/ld.so.cache ] || /sbin/ldconfig)

# It uses the installed library and command.
install-python: $(PYTHON_OBJS) $(ORT_PROVIDER) $(O)/libweft.so
	$(call say,INSTALL,$(DESTDIR)$(PYTHONDIR))
	install -D -m 644 -t '$(DESTDIR)$(PYTHONDIR)/weft' $(PYTHON_SOURCES)
	$(PYTHON_LINK) -o '$(DESTDIR)$(PYTHONDIR)/weft/_native.abi3.so'
	ln -sf '$(BINDIR)/weft' '$(DESTDIR)$(PYTHONDIR)/weft/weft'
	$(if $(ORT_PROVIDER),$(ORT_LINK) -o '$(DESTDIR)$(PYTHONDIR)/weft/libweft-ort.so')

install-dkms:
	$(call say,INSTALL,$(DESTDIR)/usr/src/weft-$(VERSION))
	for file in Kbuild $(DRIVER_SOURCES); do \
		install -D -m 644 $$file '$(DESTDIR)/usr/src/weft-$(VERSION)'/$$file || exit; \
	done

deb:
	.ci/setup deb
	$(MAKE) --no-print-directory deb-build

# In a copy, since dpkg-buildpackage writes among the sources and above them.
.PHONY: deb-build
deb-build: export DEB_BUILD_PROFILES += $(addprefix pkg.weft.,$(HAVE_AMD) $(HAVE_NVIDIA))
deb-build:
	$(call say,DEB,$(O)/dist)
	rm -rf $(O)/deb $(O)/dist/*.deb
	mkdir -p $(O)/deb/weft $(O)/dist
	cp -a .ci Kbuild LICENSE Makefile README.md debian docs driver firmware libuser tests uapi \
		$(O)/deb/weft
	cd $(O)/deb/weft && env -u O -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage -b -uc
	cp $(O)/deb/*.deb $(O)/dist
