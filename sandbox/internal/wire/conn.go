// Package wire carries messages and open files between a launcher and the
// processes that it starts to confine and own a worker. Both ends are the same
// binary, so the messages carry no version.
package wire

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/reexec"
)

const (
	maxMessage = 256 << 20
	maxFiles   = 3
)

// A Conn is one end of a private connection.
type Conn struct{ *net.UnixConn }

// Pair returns a connection and the file from which a child makes its peer.
func Pair() (Conn, *os.File, error) {
	own, peer, err := reexec.Pair()
	if err != nil {
		return Conn{}, nil, err
	}
	conn, err := Adopt(own)
	if err != nil {
		return Conn{}, nil, errors.Join(err, unix.Close(peer))
	}
	return conn, os.NewFile(uintptr(peer), "wire"), nil
}

// Adopt takes over an inherited descriptor. No child inherits it afterwards.
func Adopt(fd int) (Conn, error) {
	f := os.NewFile(uintptr(fd), "wire")
	defer f.Close()
	c, err := net.FileConn(f)
	if err != nil {
		return Conn{}, err
	}
	u, ok := c.(*net.UnixConn)
	if !ok {
		return Conn{}, errors.Join(fmt.Errorf("descriptor %d is not a unix socket", fd), c.Close())
	}
	return Conn{u}, nil
}

// Send writes one message, with copies of files.
func (c Conn) Send(message any, files ...*os.File) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	var rights []byte
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, f := range files {
			fds[i] = int(f.Fd())
		}
		rights = unix.UnixRights(fds...)
	}
	frame := append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
	n, _, err := c.WriteMsgUnix(frame, rights, nil)
	if err == nil && n < len(frame) {
		_, err = c.Write(frame[n:])
	}
	return err
}

// Receive reads one message that brings no files.
func (c Conn) Receive(message any) error {
	_, err := c.ReceiveFiles(message)
	return err
}

// ReceiveFiles reads one message and returns the descriptors sent with it.
func (c Conn) ReceiveFiles(message any) ([]int, error) {
	header, control := make([]byte, 4), make([]byte, unix.CmsgSpace(4*maxFiles))
	n, controlLen, _, _, err := c.ReadMsgUnix(header, control)
	if err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(c, header[n:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(header)
	if size > maxMessage {
		return nil, fmt.Errorf("a message of %d bytes is over the limit", size)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(c, body); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(body, message); err != nil || controlLen == 0 {
		return nil, err
	}
	header0, data, _, err := unix.ParseOneSocketControlMessage(control[:controlLen])
	if err != nil {
		return nil, err
	}
	return unix.ParseUnixRights(&unix.SocketControlMessage{Header: header0, Data: data})
}

// Raw is a string that crosses the wire byte for byte. JSON would replace the
// invalid UTF-8 that paths, arguments and variables may hold.
type Raw string

// MarshalText implements encoding.TextMarshaler.
func (r Raw) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, []byte(r)), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Raw) UnmarshalText(text []byte) error {
	b, err := base64.StdEncoding.AppendDecode(nil, text)
	*r = Raw(b)
	return err
}

// Convert turns a list of strings into a list of Raw, or back.
func Convert[To, From ~string](list []From) []To {
	out := make([]To, len(list))
	for i, s := range list {
		out[i] = To(s)
	}
	return out
}
