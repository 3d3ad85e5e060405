package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// The hosts' addresses, on their interfaces eth0.
const (
	ClientIP   = "192.0.2.1"
	ServerIP   = "192.0.2.2"
	ClientIPv6 = "2001:db8::1"
	ServerIPv6 = "2001:db8::2"
)

// Network is a client and a server, with a sensor's host beside or between them.
type Network struct{ Client, Server, Sensor *Host }

// Span joins client and server directly. tc copies both directions to the server's interface
// mirror0, whose other end is the sensor's span0.
func Span() (*Network, error) {
	return build(func(n *Network) error {
		return errors.Join(n.Client.Connect("eth0", n.Server, "eth0"), n.Server.Connect("mirror0", n.Sensor, "span0"), n.Mirror("mirror0", "mirror0"))
	})
}

// Mirror has the server copy what it gets to one of its interfaces, and what it sends to another.
func (n *Network) Mirror(gets, sends string) error {
	const copyTo = " protocol all u32 match u32 0 0 action mirred egress mirror dev "
	_ = n.Server.Run("tc qdisc del dev eth0 clsact") // there may be none
	return n.Server.Run("tc qdisc add dev eth0 clsact", "tc filter add dev eth0 ingress"+copyTo+gets, "tc filter add dev eth0 egress"+copyTo+sends)
}

// Inline joins the client to the sensor's interface left, and the server to its right.
func Inline() (*Network, error) {
	return build(func(n *Network) error {
		return errors.Join(n.Client.Connect("eth0", n.Sensor, "left"), n.Server.Connect("eth0", n.Sensor, "right"))
	})
}

func build(wire func(*Network) error) (n *Network, err error) {
	n = &Network{}
	for _, host := range []**Host{&n.Client, &n.Server, &n.Sensor} {
		if err == nil {
			*host, err = newHost()
		}
	}
	if err == nil {
		err = wire(n)
	}
	if err == nil {
		err = errors.Join(
			n.Client.Run("ip address add "+ClientIP+"/24 dev eth0", "ip address add "+ClientIPv6+"/64 dev eth0 nodad"),
			n.Server.Run("ip address add "+ServerIP+"/24 dev eth0", "ip address add "+ServerIPv6+"/64 dev eth0 nodad"),
		)
	}
	if err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

// Close ends the hosts, and kills the processes that were started on them.
func (n *Network) Close() {
	for _, host := range []*Host{n.Client, n.Server, n.Sensor} {
		if host != nil {
			close(host.tasks)
		}
	}
}

const nginxConfig = `daemon off; master_process off; pid nginx.pid; error_log error.log;
events {}
http {
	client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
	access_log access.log; default_type application/octet-stream; keepalive_requests 1000000;
	server { listen 80; listen [::]:80; root .; %s }
}`

// Nginx serves a folder, where it also logs, on port 80. settings go in its server block.
func (h *Host) Nginx(folder, settings string) error {
	config := filepath.Join(folder, "nginx.conf")
	if err := os.WriteFile(config, fmt.Appendf(nil, nginxConfig, settings), 0o600); err != nil {
		return err
	}
	nginx, ended := exec.Command("nginx", "-p", folder, "-c", config, "-e", "stderr"), make(chan error, 1)
	nginx.Stderr = os.Stderr
	if err := h.Start(nginx); err != nil {
		return err
	}
	go func() { ended <- nginx.Wait() }()
	for {
		if conn, err := h.Dial("127.0.0.1:80"); err == nil {
			return conn.Close()
		}
		select {
		case err := <-ended:
			return fmt.Errorf("nginx ended: %w", err)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Dial opens a TCP connection from the host.
func (h *Host) Dial(address string) (conn net.Conn, err error) {
	h.Do(func() { conn, err = net.DialTimeout("tcp", address, 5*time.Second) })
	return conn, err
}

// Get fetches a page from the host.
func (h *Host) Get(url string) ([]byte, error) {
	dial := func(_ context.Context, _, address string) (net.Conn, error) { return h.Dial(address) }
	client := http.Client{Timeout: patience, Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true, DisableCompression: true}}
	response, err := client.Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

// Listen opens a TCP port on the host.
func (h *Host) Listen(address string) (listener net.Listener, err error) {
	h.Do(func() { listener, err = net.Listen("tcp", address) })
	return listener, err
}
