PREFIX ?= /usr/local
export PREFIX DESTDIR
PROMTOOL ?= build/promtool

.PHONY: install install-service uninstall deb check-deb check-alerts

install: build
	deploy/install.sh program bin/weir

install-service: install
	deploy/install.sh service

uninstall:
	deploy/install.sh remove

# A package lacks no detector, so here a missing compiler or ONNX Runtime is an error.
deb: compiler $(RUNTIME) build
	@command -v dpkg-shlibdeps >/dev/null || .ci/need dpkg-dev
	rm -f dist/weir_*.deb
	deploy/debian/build.sh bin/weir dist

# Needs root, and Debian's mirror.
check-deb: deb
	@.ci/need mmdebstrap strace
	@command -v ip >/dev/null || .ci/need iproute2
	deploy/debian/check.sh dist/weir_*.deb

test: check-alerts

check-alerts: $(PROMTOOL)
	$(PROMTOOL) check rules deploy/monitoring/alerts.yaml
	$(PROMTOOL) test rules deploy/monitoring/alerts_test.yaml

# Out of Debian's package, since installing that would start a server.
build/promtool:
	mkdir -p $@.partial
	cd $@.partial && { apt-get download -qq prometheus || { apt-get update -qq && apt-get download -qq prometheus; }; }
	dpkg-deb --fsys-tarfile $@.partial/*.deb | tar -x -C $@.partial ./usr/bin/promtool
	mv $@.partial/usr/bin/promtool $@
	rm -r $@.partial
