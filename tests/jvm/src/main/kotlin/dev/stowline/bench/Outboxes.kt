package dev.stowline.bench

import com.squareup.tape2.QueueFile
import dev.stowline.Stowline
import kotlinx.coroutines.Dispatchers
import java.io.File
import java.io.RandomAccessFile
import java.nio.ByteBuffer
import java.sql.Connection
import java.sql.DriverManager

/** A queue that has a document on disk when [add] returns. */
internal interface Outbox : AutoCloseable {
    /** Stores [forms], in one transaction if the queue has transactions. It is called on [Dispatchers.IO]. */
    suspend fun add(forms: List<Form>)
}

internal class StowlineOutbox(private val stowline: Stowline, private val isKeyed: Boolean) : Outbox {
    override suspend fun add(forms: List<Form>) {
        val submissions = forms.map(if (isKeyed) Form::keyed else Form::plain)
        if (submissions.size == 1) stowline.submit(submissions[0]) else stowline.submitAll(submissions)
    }

    override fun close() = stowline.close()
}

/** The lower bound for durability: one write to a preallocated file, and one `fdatasync`. */
internal class RawFileOutbox(directory: File) : Outbox {
    private val file = RandomAccessFile(directory.resolve("floor"), "rw").channel
    private var position = 0L

    init {
        // Written in blocks: the kernel may cache a large write in huge pages, and write back a whole one per change.
        repeat(BYTES / BLOCK) { file.write(ByteBuffer.allocate(BLOCK)) }
        file.force(true)
    }

    override suspend fun add(forms: List<Form>) = append(forms.joinToString("") { it.json })

    fun append(text: String) {
        val bytes = ByteBuffer.wrap(text.toByteArray())
        val at = synchronized(this) { position.also { position = (it + bytes.remaining()) % (BYTES / 2) } }
        file.write(bytes, at)
        file.force(false)
    }

    override fun close() = file.close()

    private companion object {
        const val BYTES = 16 shl 20
        const val BLOCK = 4096
    }
}

internal class TapeOutbox(directory: File) : Outbox {
    private val queue = QueueFile.Builder(directory.resolve("tape")).zero(false).build()

    override suspend fun add(forms: List<Form>) = synchronized(queue) {
        forms.forEach { queue.add(it.json.toByteArray()) }
    }

    override fun close() = queue.close()
}

/** The lower bound for SQLite: one row in one table, with no number, key, state or checksum. */
internal class SqliteOutbox(directory: File) : Outbox {
    private val database = openDurableDatabase(directory, listOf("CREATE TABLE outbox (payload TEXT)"))
    private val insert = database.prepareStatement("INSERT INTO outbox VALUES (?)")

    override suspend fun add(forms: List<Form>) = synchronized(database) {
        for (form in forms) {
            insert.setString(1, form.json)
            insert.executeUpdate()
        }
        database.commit()
    }

    override fun close() = database.close()
}

/** Opens [file] in WAL mode, and runs the statements in [setup]. Every later change needs a `commit`. */
internal fun openDatabase(file: File, vararg setup: String): Connection =
    DriverManager.getConnection("jdbc:sqlite:$file").apply {
        createStatement().use { listOf("PRAGMA journal_mode = WAL", *setup).forEach(it::execute) }
        autoCommit = false
    }

/** Runs [schema] only if the database is new. */
private fun openDurableDatabase(directory: File, schema: List<String>) = directory.resolve("outbox.db").let { file ->
    openDatabase(file, "PRAGMA synchronous = FULL", *schema.filter { !file.exists() }.toTypedArray())
}

/** A typical Room outbox: an autoincrement id, a unique number, a state index and a counter row. */
internal class RoomStyleOutbox(directory: File, private val isKeyed: Boolean) : Outbox {
    private val database = openDurableDatabase(
        directory,
        listOfNotNull(
            "CREATE TABLE counter (id INTEGER PRIMARY KEY, serial INTEGER NOT NULL)",
            "INSERT INTO counter VALUES (1, 0)",
            """CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, doc_no TEXT NOT NULL UNIQUE, kind TEXT NOT NULL,
               payload TEXT NOT NULL, state TEXT NOT NULL, created_at INTEGER NOT NULL, form_id TEXT)""",
            "CREATE INDEX outbox_state ON outbox (state)",
            "CREATE UNIQUE INDEX outbox_form ON outbox (kind, form_id)".takeIf { isKeyed },
        ),
    )
    private val count = database.prepareStatement("UPDATE counter SET serial = serial + ? RETURNING serial")
    private val insert = database.prepareStatement("INSERT INTO outbox VALUES (NULL, ?, 'note', ?, 'pending', ?, ?)")
    private val move = database.prepareStatement(
        "UPDATE outbox SET state = ? WHERE id IN (SELECT id FROM outbox WHERE state = ? ORDER BY id LIMIT 20)",
    )
    private val selectPending =
        database.prepareStatement("SELECT id, form_id, payload FROM outbox WHERE state = 'pending' ORDER BY id LIMIT ?")
    private val selectLastId = database.prepareStatement("SELECT max(id) FROM outbox")
    private val updateSynced =
        database.prepareStatement("UPDATE outbox SET state = 'synced' WHERE state = 'pending' AND id <= ?")

    override suspend fun add(forms: List<Form>) = synchronized(database) {
        count.setInt(1, forms.size)
        var serial = count.executeQuery().use { it.getLong(1) } - forms.size
        for (form in forms) {
            insert.setString(1, "WH0007270104" + (++serial).toString().padStart(6, '0'))
            insert.setString(2, form.json)
            insert.setLong(3, System.currentTimeMillis())
            insert.setString(4, form.id.takeIf { isKeyed })
            insert.executeUpdate()
        }
        database.commit()
    }

    /** Performs the state updates for uploading every pending row, in batches of 20. */
    fun markUploaded() {
        while (move("pending", "inFlight") > 0) move("inFlight", "synced")
    }

    fun getLastId() = synchronized(database) { selectLastId.executeQuery().use { it.getLong(1) } }

    /** Returns the oldest pending rows, by id. */
    fun readPending(limit: Int): Map<Long, Form> = synchronized(database) {
        selectPending.apply { setInt(1, limit) }.executeQuery().use { rows ->
            buildMap { while (rows.next()) put(rows.getLong(1), Form(rows.getString(2), rows.getString(3))) }
        }
    }

    fun markSynced(lastId: Long) = synchronized(database) {
        updateSynced.apply { setLong(1, lastId) }.executeUpdate()
        database.commit()
    }

    fun pruneAll() = synchronized(database) {
        database.createStatement().use { it.execute("DELETE FROM outbox WHERE state = 'synced'") }
        database.commit()
    }

    private fun move(from: String, to: String): Int {
        move.setString(1, to)
        move.setString(2, from)
        return move.executeUpdate().also { database.commit() }
    }

    override fun close() = database.close()
}
