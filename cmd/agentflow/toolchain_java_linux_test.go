//go:build integration

package main

import (
	"crypto/md5" //nolint:gosec // Gradle's wrapper names its folder with it.
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func javaDeveloper(t *testing.T, files ...string) developer {
	testenv.Tool(t, "javac")
	d := newDeveloper(t, "java", append(files,
		"core/src/main/java/App.java", "class App { static int answer() { return 41; } }\n",
		"core/src/test/java/AppTest.java", "public class AppTest { @org.junit.Test public void answers() { org.junit.Assert.assertEquals(42, App.answer()); } }\n")...)
	d.env = append(d.env, "JAVA_TOOL_OPTIONS=-Duser.home="+d.root+"/home -XX:TieredStopAtLevel=1") // Java ignores HOME.
	return d
}

func TestJavaHasThePrivateFolders(t *testing.T) {
	d := javaDeveloper(t)
	d.launchBare(`java -XshowSettings:properties -version 2>"$TMPDIR/all"; grep "user.home = $HOME$" "$TMPDIR/all"; grep "java.io.tmpdir = $TMPDIR$" "$TMPDIR/all"`).exits(0)
}

func TestMavenWorksOffline(t *testing.T) {
	testenv.Tool(t, "mvn")
	// Debian's repository stands in for Maven Central.
	const central = "<id>central</id><url>file:///usr/share/maven-repo</url>"
	plugins := ""
	for _, name := range []string{"compiler", "resources", "surefire"} {
		jars, _ := filepath.Glob("/usr/share/maven-repo/org/apache/maven/plugins/maven-" + name + "-plugin/*/*.jar")
		if len(jars) == 0 {
			t.Fatalf("Maven's %s plugin is missing: run `tools/needs integration`", name)
		}
		plugins += fmt.Sprintf("<plugin><artifactId>maven-%s-plugin</artifactId><version>%s</version></plugin>", name, filepath.Base(filepath.Dir(jars[len(jars)-1])))
	}
	const start, top = "<project><modelVersion>4.0.0</modelVersion>", "<groupId>org.apache.app</groupId><artifactId>top</artifactId><version>1</version>"
	d := javaDeveloper(t, ".gitignore", "target\n", "core/pom.xml", start+"<parent>"+top+"</parent><artifactId>core</artifactId></project>",
		"pom.xml", start+top+"<packaging>pom</packaging><modules><module>core</module></modules>"+
			"<properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>"+
			"<repositories><repository>"+central+"</repository></repositories><pluginRepositories><pluginRepository>"+central+"</pluginRepository></pluginRepositories>"+
			"<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>"+
			"<build><plugins>"+plugins+"</plugins></build></project>",
		"../home/.m2/settings.xml", "<settings><servers><server><id>corp</id><password>hunter2</password></server></servers></settings>",
		"../home/.m2/repository/com/corp/lib/1/lib-1.pom", "hunter2", "../home/.m2/repository/com/corp/lib/1/_remote.repositories", "lib-1.pom>corp=\n")
	d.shell("mvn -B test | grep 'expected:<42> but was:<41>'")
	before := d.stamps("../home/.m2")
	d.closesATask("core/src/main/java/App.java", `mkdir -p core/target/classes; mkdir -p "$MAVEN_USER_HOME/repository/org/apache/app/core/1"
		if grep -Rs hunter2 "$MAVEN_USER_HOME" ~/.m2 `+d.root+`/home/.m2; then exit 9; fi`).await("Tests run: 1, Failures: 0")
	want(t, "the user's repository is unchanged", d.stamps("../home/.m2") == before, true)
}

func TestGradleWorksOfflineThroughItsWrapper(t *testing.T) {
	gradle, err := filepath.EvalSymlinks(testenv.Tool(t, "gradle"))
	check(t, err)
	const central = "https://repo.maven.apache.org/maven2"
	d := javaDeveloper(t, ".gitignore", "", "settings.gradle", "include 'core'\n", "../home/.gradle/gradle.properties", "password=hunter2\norg.gradle.daemon=false\n")
	// The registry stands in for Central, with an address of the same length.
	public := (d.registry.URL + "/" + strings.Repeat("p", len(central)))[:len(central)]
	d.shell("mkdir -p ../registry; ln -s /usr/share/maven-repo ../registry/" + filepath.Base(public))
	d.publish("corp/com/corp/lib/1/lib-1.pom", "<project><!-- hunter2 --><groupId>com.corp</groupId><artifactId>lib</artifactId><version>1</version><packaging>pom</packaging></project>")
	d.write("build.gradle", fmt.Sprintf(`subprojects {
		apply plugin: 'java'
		repositories { ['%s', '%s/corp'].each { address -> maven { url = address; allowInsecureProtocol = true } } }
		configurations { other }
		dependencies { testImplementation 'junit:junit:4.x'; other 'com.corp:lib:1' }
		def needed = configurations.testRuntimeClasspath + configurations.testCompileClasspath + configurations.other
		tasks.register('fetch') { doLast { needed.files } }
	}`, public, d.registry.URL))
	address := d.registry.URL + "/gradle-9-bin.zip"
	d.shell("gradle -q fetch wrapper --no-validate-url --gradle-distribution-url " + address + "; rm -r .gradle; grep -rq hunter2 ../home/.gradle/caches/modules-2")
	indexes, _ := filepath.Glob(d.root + "/home/.gradle/caches/modules-2/metadata-*/resource-at-url.bin")
	for _, file := range indexes {
		data, err := os.ReadFile(file)
		check(t, err)
		check(t, os.WriteFile(file, []byte(strings.ReplaceAll(string(data), public, central)), 0o644))
	}
	d.start("init").exits(0)
	d.launchBare("true").exits(125).await("gradlew has not downloaded")

	// This is what the wrapper leaves once it has downloaded Gradle.
	digest := md5.Sum([]byte(address)) //nolint:gosec // See the import.
	dir := "../home/.gradle/wrapper/dists/gradle-9-bin/" + new(big.Int).SetBytes(digest[:]).Text(36)
	d.write(dir+"/gradle-9-bin.zip.ok", "")
	d.shell(fmt.Sprintf("ln -s %q %s/gradle-9", filepath.Dir(filepath.Dir(gradle)), dir))
	d.closesATask("core/src/main/java/App.java", `mkdir -p core/build .gradle; touch core/build/x .gradle/x; test -d "$GRADLE_RO_DEP_CACHE/modules-2/files-2.1/junit"
		if grep -Rs hunter2 "$GRADLE_RO_DEP_CACHE" "$GRADLE_USER_HOME/gradle.properties" `+d.root+`/home/.gradle/[cg]*; then exit 9; fi`).await("> Task :core:test\n")
}
