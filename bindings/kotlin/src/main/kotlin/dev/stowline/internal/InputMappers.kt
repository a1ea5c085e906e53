package dev.stowline.internal

import dev.stowline.Attachment
import dev.stowline.CheckPlan
import dev.stowline.Network
import dev.stowline.Query
import dev.stowline.Reading
import dev.stowline.Reference
import dev.stowline.RowPage
import dev.stowline.Signoff
import dev.stowline.Submission
import dev.stowline.internal.ffi.parseDocNo
import kotlin.time.Duration
import dev.stowline.internal.ffi.core.Attachment as FfiAttachment
import dev.stowline.internal.ffi.core.CheckPlan as FfiCheckPlan
import dev.stowline.internal.ffi.core.Filter as FfiFilter
import dev.stowline.internal.ffi.core.Network as FfiNetwork
import dev.stowline.internal.ffi.core.Page as FfiPage
import dev.stowline.internal.ffi.core.Reference as FfiReference
import dev.stowline.internal.ffi.core.RowPage as FfiRowPage
import dev.stowline.internal.ffi.core.Signoff as FfiSignoff
import dev.stowline.internal.ffi.core.Submission as FfiSubmission
import dev.stowline.internal.ffi.protocol.Reading as FfiReading

// Maps the public API's inputs to the generated types, which stay internal so that the API does not depend on uniffi.

internal fun Submission.toFfi() = FfiSubmission(
    kind = kind,
    payload = payload,
    key = key,
    orderKeys = orderKeys,
    operator = operator,
    occurredAt = occurredAt,
    attachments = attachments.map { it.toFfi() },
    references = references.map { it.toFfi() },
)

internal fun Attachment.toFfi() =
    FfiAttachment(name = name, path = file.path, fileName = fileName, mediaType = mediaType)

internal fun Reference.toFfi() = FfiReference(to = to, docNo = parseDocNo(docNo), from = from)

internal fun Signoff.toFfi() = FfiSignoff(who = who, why = why, notOnServer = notOnServer)

internal fun Network.toFfi() = FfiNetwork(metered = isMetered, proxy = proxy)

internal fun CheckPlan.toFfi() = FfiCheckPlan(
    valid = valid.toFfi(),
    otherPayload = otherPayload,
    invalidPayload = invalidPayload,
    countPath = countPath,
)

internal fun Reading.toFfi() = FfiReading(ts = ts, point = point, value = value, quality = quality)

internal fun Query.toFilter() = FfiFilter(
    docNo = docNo?.let(::parseDocNo),
    kind = kind,
    keyPrefix = keyPrefix,
    operator = operator,
    state = state?.toFfi(),
    hasUnsyncedAttachment = hasUnsyncedAttachment,
)

internal fun Query.toPage() = FfiPage(after = after, limit = limit.toFfiCount(), newestFirst = newestFirst)

internal fun RowPage.toFfi() =
    FfiRowPage(sortBy = sortBy, descending = descending, offset = offset.toFfiCount(), limit = limit.toFfiCount())

internal fun Int.toFfiCount() = coerceAtLeast(0).toUInt()

internal fun Duration.toFfi() = inWholeMilliseconds.coerceAtLeast(0).toULong()
