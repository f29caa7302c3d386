<?xml version="1.0"?>
<!-- Turns GoogleTest's XML report into lines of results. See suite.sh. -->
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:output method="text"/>
  <xsl:param name="step"/>
  <xsl:template match="/">
    <xsl:for-each select="//testcase">
      <xsl:choose>
        <xsl:when test="failure">FAIL</xsl:when>
        <xsl:when test="@result = 'completed'">pass</xsl:when>
        <xsl:otherwise>skip</xsl:otherwise>
      </xsl:choose>
      <xsl:value-of select="concat(' ', $step, ' ', @classname, '.', @name)"/>
      <!-- The first line of a reason is its place in the source. -->
      <xsl:if test="skipped and not(failure)">
        <xsl:value-of select="concat(': ', normalize-space(substring-after(skipped/@message, '&#10;')))"/>
      </xsl:if>
      <xsl:text>&#10;</xsl:text>
    </xsl:for-each>
  </xsl:template>
</xsl:stylesheet>
