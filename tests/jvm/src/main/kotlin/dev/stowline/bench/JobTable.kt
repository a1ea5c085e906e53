package dev.stowline.bench

import java.io.File
import java.sql.PreparedStatement
import java.util.UUID

/**
 * The database writes of a one-time WorkManager job, with Android's default settings: WAL, no sync at a commit, and a
 * checkpoint every 100 pages.
 */
internal class JobTable(directory: File) : AutoCloseable {
    private val database = openDatabase(
        directory.resolve("jobs.db"),
        "PRAGMA synchronous = NORMAL",
        "PRAGMA wal_autocheckpoint = 100",
        """CREATE TABLE IF NOT EXISTS job (id TEXT NOT NULL PRIMARY KEY, state TEXT NOT NULL, worker TEXT NOT NULL,
           attempt_count INTEGER NOT NULL, enqueued_at INTEGER NOT NULL, scheduled_at INTEGER, output BLOB)""",
        "CREATE INDEX IF NOT EXISTS job_enqueued_at ON job (enqueued_at)",
        "CREATE INDEX IF NOT EXISTS job_scheduled_at ON job (scheduled_at)",
        "CREATE TABLE IF NOT EXISTS job_tag (tag TEXT NOT NULL, job_id TEXT NOT NULL, PRIMARY KEY (tag, job_id))",
        "CREATE INDEX IF NOT EXISTS job_tag_job_id ON job_tag (job_id)",
        "CREATE TABLE IF NOT EXISTS job_name (name TEXT NOT NULL, job_id TEXT NOT NULL, PRIMARY KEY (name, job_id))",
        "CREATE INDEX IF NOT EXISTS job_name_job_id ON job_name (job_id)",
    )
    private val statements = HashMap<String, PreparedStatement>()

    /** Returns the id of a new job. */
    fun enqueue() = UUID.randomUUID().toString().also { id ->
        commit(
            id,
            "INSERT INTO job VALUES (?, 'enqueued', '$WORKER', 0, $NOW_MS, NULL, NULL)",
            "INSERT INTO job_tag VALUES ('$WORKER', ?)",
            "INSERT INTO job_name VALUES ('upload', ?)",
        )
        commit(id, "UPDATE job SET scheduled_at = $NOW_MS WHERE id = ?")
    }

    fun markRunning(id: String) =
        commit(id, "UPDATE job SET state = 'running', attempt_count = attempt_count + 1 WHERE id = ?")

    fun markSucceeded(id: String) = commit(id, "UPDATE job SET state = 'succeeded', output = x'' WHERE id = ?")

    override fun close() = database.close()

    /** Runs [sqlStatements] in one transaction, with [id] as the parameter of each. */
    @Synchronized
    private fun commit(id: String, vararg sqlStatements: String) {
        for (sql in sqlStatements) {
            statements.getOrPut(sql) { database.prepareStatement(sql) }.apply { setString(1, id) }.executeUpdate()
        }
        database.commit()
    }

    private companion object {
        const val WORKER = "com.example.warehouse.sync.UploadWorker"
        const val NOW_MS = "CAST(unixepoch('subsec') * 1000 AS INTEGER)"
    }
}
