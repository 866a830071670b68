<configuration>
  <appender name="server" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%date{ISO8601} %-5level %logger{0} %msg%n</pattern></encoder>
  </appender>
  <appender name="statements" class="ch.qos.logback.core.FileAppender">
    <file>${cassandra.storagedir}/statements.log</file>
    <encoder><pattern>%msg%n</pattern></encoder>
  </appender>
  <logger name="org.apache.cassandra.audit.FileAuditLogger" level="INFO" additivity="false">
    <appender-ref ref="statements"/>
  </logger>
  <root level="WARN"><appender-ref ref="server"/></root>
</configuration>
