package rig

import (
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Reach lets the cluster's pods connect to an address of this machine, such as a
// test's server on loopback. They find it on the given port of NodeAddress, and
// of any name that ends in .test.
func (c *PodCluster) Reach(port int, address string) error {
	if c.node == nil {
		return ErrGivenCluster
	}
	var listener net.Listener
	err := c.node.inNetwork(func() (err error) {
		listener, err = net.Listen("tcp4", ":"+strconv.Itoa(port))
		return err
	})
	if err != nil {
		return err
	}
	c.rig.onClose(listener.Close)
	go relay(listener, func() (net.Conn, error) { return net.Dial("tcp", address) })
	return nil
}

// Expose returns a loopback address of this machine that leads to a port of a
// Service. Each connection passes kube-proxy's rules, as a load balancer's would.
// Another cluster can Reach that address.
func (c *PodCluster) Expose(ctx context.Context, namespace, service string, port int) (string, error) {
	if c.node == nil {
		return "", ErrGivenCluster
	}
	found, err := c.Client.CoreV1().Services(namespace).Get(ctx, service, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	c.rig.onClose(listener.Close)
	go relay(listener, func() (net.Conn, error) { return c.node.dial(fmt.Sprintf("%s:%d", found.Spec.ClusterIP, port)) })
	return listener.Addr().String(), nil
}

// dial connects to an IP address and port from within the node.
func (n *node) dial(address string) (conn net.Conn, err error) {
	err = n.inNetwork(func() error {
		conn, err = net.DialTimeout("tcp4", address, 10*time.Second)
		return err
	})
	return conn, err
}

// relay joins each connection that the listener accepts to one that dial makes, until the listener closes.
func relay(listener net.Listener, dial func() (net.Conn, error)) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer func() { _ = client.Close() }()
			server, err := dial()
			if err != nil {
				return
			}
			defer func() { _ = server.Close() }()
			go func() {
				_, _ = io.Copy(server, client) // Either side learns of an error from the close.
				_ = server.(*net.TCPConn).CloseWrite()
			}()
			_, _ = io.Copy(client, server)
		}()
	}
}
