package dev.stowline

/**
 * Selects a page of a catalog's sorted rows.
 *
 * @property sortBy an indexed field, or null for the key. Numbers sort before texts, and rows without the field last
 * @property offset the number of rows to skip
 * @property limit the maximum number of rows in the page
 */
public data class RowPage @JvmOverloads constructor(
    val sortBy: String? = null,
    val offset: Int = 0,
    val limit: Int = 100,
    val descending: Boolean = false,
)

/**
 * The state of a terminal's copy of a catalog.
 *
 * @property hasCopy false until the first refresh completes
 * @property currentAt when it was last known to be current, by the server's clock
 * @property ageMs the time since then; null also if the device's clock has been set back to before it
 * @property progress set while a refresh of several pages is running or interrupted
 * @property failure why the last refresh failed; null if it succeeded
 */
public class CatalogStatus(
    public val name: String,
    @get:JvmName("hasCopy") public val hasCopy: Boolean,
    public val rowCount: Long,
    public val currentAt: Long?,
    public val ageMs: Long?,
    public val progress: CatalogProgress?,
    public val failure: Failure?,
) : ValueObject() {
    override fun getProperties() = mapOf(
        "name" to name,
        "hasCopy" to hasCopy,
        "rowCount" to rowCount,
        "currentAt" to currentAt,
        "ageMs" to ageMs,
        "progress" to progress,
        "failure" to failure,
    )
}

/** A refresh has downloaded [rowCount] rows, of the [expectedRowCount] that the server has announced. */
public class CatalogProgress(public val rowCount: Long, public val expectedRowCount: Long?) : ValueObject() {
    override fun getProperties() = mapOf("rowCount" to rowCount, "expectedRowCount" to expectedRowCount)
}

/** A [document] whose effect is not in the terminal's version of a catalog, with its [payload] as it was submitted. */
public class UnreflectedDocument(public val document: Document, public val payload: String) : ValueObject() {
    override fun getProperties() = mapOf("document" to document, "payload" to payload)
}
