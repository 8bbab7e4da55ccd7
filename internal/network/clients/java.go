package clients

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
)

// javaOptions returns the options that send a JVM through the proxy. Java has no property for a proxy's
// password, so an agent supplies it. That also keeps it out of the options, which every JVM prints.
func javaOptions(proxy *url.URL, share Share) (string, error) {
	jar, err := agentJar(proxy.User)
	if err != nil {
		return "", err
	}
	path, err := share("proxy-login.jar", jar)
	var options []string
	for _, scheme := range []string{"http", "https"} {
		options = append(options, fmt.Sprintf("-D%s.proxyHost=%s -D%[1]s.proxyPort=%[3]s", scheme, proxy.Hostname(), proxy.Port()))
	}
	return strings.Join(append(options,
		"-Dhttp.nonProxyHosts=localhost|127.0.0.1|[::1]",
		"-Djdk.http.auth.tunneling.disabledSchemes=",       // By default Java sends no password to open a tunnel.
		"-Daether.connector.http.useSystemProperties=true", // Maven 3.9 ignores the rest without this.
		`-javaagent:"`+strings.ReplaceAll(path, `"`, `"'"'"`)+`"`,
	), " "), err
}

const agentClass = "AgentflowProxyLogin"

func agentJar(user *url.Userinfo) ([]byte, error) {
	var jar bytes.Buffer
	archive := zip.NewWriter(&jar)
	add := func(name, content string) error {
		w, err := archive.Create(name)
		if err == nil {
			_, err = io.WriteString(w, content)
		}
		return err
	}
	err := errors.Join(
		add("META-INF/MANIFEST.MF", "Manifest-Version: 1.0\nPremain-Class: "+agentClass+"\n"),
		add(agentClass+".class", string(compileAgent(user))), archive.Close())
	return jar.Bytes(), err
}

// The instructions that the agent uses, from chapter 6 of the JVM specification.
const (
	opNull, opLoadConstant, opThis, opPop, opDup       = 0x01, 0x13, 0x2a, 0x57, 0x59
	opSkipIfSame, opReturnObject, opReturn             = 0xa5, 0xb0, 0xb1
	opGetStatic, opCall, opCallSpecial, opCallStatic   = 0xb2, 0xb6, 0xb7, 0xb8
	opNew                                              = 0xbb
	tagText, tagClass, tagString                       = 1, 7, 8
	tagField, tagMethod, tagNameAndType                = 9, 10, 12
	accessPublic, accessStatic, accessSuper, java5     = 0x01, 0x08, 0x20, 49
	authenticator, passwordType, stringType, requestor = "java/net/Authenticator", "java/net/PasswordAuthentication", "Ljava/lang/String;", authenticator + "$RequestorType"
)

// compileAgent returns the class file for this source. Maven and Gradle read the properties.
//
//	public class AgentflowProxyLogin extends Authenticator {
//		public static void premain(String unused) {
//			System.setProperty("http.proxyUser", USER); // Likewise proxyPassword, and both for https.
//			Authenticator.setDefault(new AgentflowProxyLogin());
//		}
//		public PasswordAuthentication getPasswordAuthentication() {
//			if (getRequestorType() != RequestorType.PROXY) return null;
//			return new PasswordAuthentication(USER, PASSWORD.toCharArray());
//		}
//	}
func compileAgent(user *url.Userinfo) []byte {
	password, _ := user.Password()
	c := &constants{}
	load := func(text string) []byte { return op(opLoadConstant, c.add(tagString, c.text(text))) }
	call := func(code byte, class, name, kind string) []byte {
		return op(code, c.member(tagMethod, class, name, kind))
	}
	var premain []byte
	for _, scheme := range []string{"http", "https"} {
		for _, property := range [][2]string{{".proxyUser", user.Username()}, {".proxyPassword", password}} {
			premain = slices.Concat(premain, load(scheme+property[0]), load(property[1]),
				call(opCallStatic, "java/lang/System", "setProperty", "("+stringType+stringType+")"+stringType), op(opPop))
		}
	}
	const toAfterReturn = 5 // The jump, and the two instructions after it.
	methods := [][]byte{
		c.method(accessPublic, "<init>", "()V", op(opThis), call(opCallSpecial, authenticator, "<init>", "()V"), op(opReturn)),
		c.method(accessPublic|accessStatic, "premain", "("+stringType+")V", premain,
			op(opNew, c.class(agentClass)), op(opDup), call(opCallSpecial, agentClass, "<init>", "()V"),
			call(opCallStatic, authenticator, "setDefault", "(L"+authenticator+";)V"), op(opReturn)),
		c.method(accessPublic, "getPasswordAuthentication", "()L"+passwordType+";",
			op(opThis), call(opCall, agentClass, "getRequestorType", "()L"+requestor+";"),
			op(opGetStatic, c.member(tagField, requestor, "PROXY", "L"+requestor+";")),
			op(opSkipIfSame, u2(toAfterReturn)), op(opNull), op(opReturnObject),
			op(opNew, c.class(passwordType)), op(opDup), load(user.Username()), load(password), call(opCall, "java/lang/String", "toCharArray", "()[C"),
			call(opCallSpecial, passwordType, "<init>", "("+stringType+"[C)V"), op(opReturnObject)),
	}
	none := u2(0)
	body := slices.Concat(u2(accessPublic|accessSuper), c.class(agentClass), c.class(authenticator), none, none, u2(len(methods)), slices.Concat(methods...), none)
	// A class for Java 5 needs no stack maps.
	return slices.Concat([]byte("\xca\xfe\xba\xbe"), none, u2(java5), u2(c.count+1), c.data, body)
}

func u2(n int) []byte { return binary.BigEndian.AppendUint16(nil, uint16(n)) }

func op(code byte, operands ...[]byte) []byte {
	return append([]byte{code}, slices.Concat(operands...)...)
}

// constants is the constant pool of a class file. Its methods add an entry, and return its index.
type constants struct {
	data  []byte
	count int
}

func (c *constants) add(tag byte, parts ...[]byte) []byte {
	c.data, c.count = append(c.data, op(tag, parts...)...), c.count+1
	return u2(c.count)
}

func (c *constants) text(ascii string) []byte { return c.add(tagText, u2(len(ascii)), []byte(ascii)) }
func (c *constants) class(name string) []byte { return c.add(tagClass, c.text(name)) }

func (c *constants) member(tag byte, class, name, kind string) []byte {
	return c.add(tag, c.class(class), c.add(tagNameAndType, c.text(name), c.text(kind)))
}

// method returns a method with one local variable, and no attribute but its code.
func (c *constants) method(access int, name, kind string, instructions ...[]byte) []byte {
	const maxStack = 4
	sized := func(data []byte) []byte {
		return append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...)
	}
	code := slices.Concat(u2(maxStack), u2(1), sized(slices.Concat(instructions...)), u2(0), u2(0))
	return slices.Concat(u2(access), c.text(name), c.text(kind), u2(1), c.text("Code"), sized(code))
}
