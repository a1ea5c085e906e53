<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.stowline</groupId>
    <artifactId>stowline-parent</artifactId>
    <version>0.2.0</version>
    <relativePath>../..</relativePath>
  </parent>
  <artifactId>stowline-jvm</artifactId>
  <description>Stowline for a desktop or server JVM: the API, and the native libraries.</description>

  <dependencies>
    <dependency>
      <groupId>dev.stowline</groupId>
      <artifactId>stowline-kotlin</artifactId>
      <version>${project.version}</version>
    </dependency>
  </dependencies>

  <build>
    <resources>
      <!-- Filled by `cargo xtask bindings`, which the build of stowline-kotlin runs, and by `cargo xtask package`. -->
      <resource><directory>target/native</directory></resource>
    </resources>
  </build>

  <profiles>
    <!--
      Code from a newer Kotlin compiler fails at run time on the minimum kotlin-stdlib. Gradle adds the compiler's own
      version and ignores this profile. Maven does neither, and prefers a version that the app declares to this one.
    -->
    <profile>
      <id>maven-consumer</id>
      <activation><jdk>[1.8,)</jdk></activation>
      <dependencies>
        <dependency>
          <groupId>org.jetbrains.kotlin</groupId>
          <artifactId>kotlin-stdlib</artifactId>
          <version>${kotlin.version}</version>
        </dependency>
      </dependencies>
    </profile>
    <!-- This module has no code. Its sources and API docs are those of stowline-kotlin. -->
    <profile>
      <id>docs</id>
      <build>
        <plugins>
          <plugin>
            <groupId>org.codehaus.mojo</groupId>
            <artifactId>build-helper-maven-plugin</artifactId>
            <version>3.9.1</version>
            <executions>
              <execution>
                <id>attach-docs</id>
                <goals><goal>attach-artifact</goal></goals>
                <configuration>
                  <artifacts>
                    <artifact>
                      <file>${stowline.kotlin.target}/stowline-kotlin-${project.version}-sources.jar</file>
                      <classifier>sources</classifier>
                    </artifact>
                    <artifact>
                      <file>${stowline.kotlin.target}/stowline-kotlin-${project.version}-javadoc.jar</file>
                      <classifier>javadoc</classifier>
                    </artifact>
                  </artifacts>
                </configuration>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
