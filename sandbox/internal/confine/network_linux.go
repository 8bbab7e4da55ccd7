package confine

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// sockets are what the launcher takes over in the sandbox's network.
type sockets struct{ listeners, gateway []*os.File }

func network(setup Setup) (opened sockets, err error) {
	if err = raiseLoopback(); err == nil {
		opened.listeners, err = listen(setup.Ports)
	}
	if err == nil && setup.Gateway {
		opened.gateway, err = openGateway(setup.StandIns)
	}
	return opened, Failed(StageNetwork, err)
}

// raiseLoopback gives the namespace 127.0.0.1/32 and ::1. With the usual /8
// the probe's 127.0.0.2 would be local, and "refused" proves nothing.
func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	if err := unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request); err != nil {
		return err
	}
	if err := request.SetInet4Addr([]byte{255, 255, 255, 255}); err != nil {
		return err
	}
	return unix.IoctlIfreq(fd, unix.SIOCSIFNETMASK, request)
}

func listen(ports []int) ([]*os.File, error) {
	var listeners []*os.File
	for _, port := range ports {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err == nil {
			err = errors.Join(unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}), unix.Listen(fd, unix.SOMAXCONN))
		}
		if err != nil {
			return nil, fmt.Errorf("listen on port %d: %w", port, err)
		}
		listeners = append(listeners, os.NewFile(uintptr(fd), "listener"))
	}
	return listeners, nil
}
