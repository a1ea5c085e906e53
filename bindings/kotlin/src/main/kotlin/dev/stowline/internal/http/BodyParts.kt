package dev.stowline.internal.http

import dev.stowline.internal.ffi.FfiException
import dev.stowline.internal.ffi.ForeignBodyPart
import dev.stowline.internal.ffi.ForeignRequest
import okio.BufferedSink
import okio.source
import java.io.EOFException
import java.io.File

/** Throws [BodyFileException] if a file is missing or too short, so that the request fails before it is sent. */
internal fun ForeignRequest.checkBodyFiles() {
    for (part in bodyParts.filterIsInstance<ForeignBodyPart.File>()) {
        val file = File(part.path)
        if (!file.isFile || file.length() < part.length.toLong()) throw BodyFileException(part.length)
    }
    for (part in bodyParts.filterIsInstance<ForeignBodyPart.EncryptedFile>()) {
        if (part.mapReadError { part.source.readLength() } < part.length) throw BodyFileException(part.length)
    }
}

/** Writes the whole body to [sink]. A file is copied one segment at a time, and is opened anew by each call. */
internal fun ForeignRequest.writeBody(sink: BufferedSink) {
    for (part in bodyParts) {
        when (part) {
            is ForeignBodyPart.Bytes -> sink.write(part.bytes)

            is ForeignBodyPart.File -> try {
                File(part.path).source().use { sink.write(it, part.length.toLong()) }
            } catch (_: EOFException) {
                throw BodyFileException(part.length)
            }

            is ForeignBodyPart.EncryptedFile -> part.mapReadError { part.writePlaintext(sink) }
        }
    }
}

private fun ForeignBodyPart.EncryptedFile.writePlaintext(sink: BufferedSink) = source.openReader().use { reader ->
    var remainingBytes = length.toLong()
    while (remainingBytes > 0) {
        val chunk = reader.readChunk()
        if (chunk.isEmpty()) throw BodyFileException(length)
        sink.write(chunk, 0, minOf(remainingBytes, chunk.size.toLong()).toInt())
        remainingBytes -= chunk.size
    }
}

/** OkHttp expects a body to fail with an `IOException`. */
private inline fun <T> ForeignBodyPart.EncryptedFile.mapReadError(read: () -> T): T = try {
    read()
} catch (_: FfiException) {
    throw BodyFileException(length)
}
